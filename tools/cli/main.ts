#!/usr/bin/env node
import { VERSION } from '../../lib/common/version.js';

const args = process.argv.slice(2);

// Scripts ask for the version to see whether the command is there, so that loads nothing else.
if (args.length === 1 && (args[0] === '--version' || args[0] === '-V')) {
  process.stdout.write(`${VERSION}\n`);
} else {
  const { stdin, stdout, stderr, env } = process;
  const stop = new AbortController();
  // Once, so that a second signal ends a command that is slow to stop.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort(signal));
  const { run } = await import('./run.js');
  // Not `process.exit`, which would cut off output that a pipe has yet to take.
  process.exitCode = await run(args, { stdin, stdout, stderr, env, signal: stop.signal, signals: process });
}
