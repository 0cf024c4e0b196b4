#!/usr/bin/env node
import { run } from './run.js';

const stop = new AbortController();
// Once, so that a second signal ends a command that is slow to stop.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort(signal));

const { argv, stdin, stdout, stderr, env } = process;
// Not `process.exit`, which would cut off output that a pipe has yet to take.
process.exitCode = await run(argv.slice(2), { stdin, stdout, stderr, env, signal: stop.signal });
