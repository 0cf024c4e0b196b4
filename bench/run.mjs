// Installs the peers, builds the package, and runs measure.mjs in a network namespace that has only loopback.
import { execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { canIsolate, isolated } from './support/namespace.mjs';
import { relayOut } from './support/relay.mjs';
import { findRnacos, givenServer } from './support/server.mjs';

const ROWS = [
  'read',
  'inject',
  'edit',
  'block',
  'features',
  'requests',
  'coordination',
  'pick',
  'push',
  'services',
  'owner',
  'calls',
  'latency',
  'idle',
  'boot',
  'command',
  'wait',
  'acknowledge',
  'http',
  'scale',
];
const USAGE = `Usage: npm run bench -- [--write] [--dist FOLDER] [ROW...]
  ROW      ${ROWS.join(', ')}. Default: all
  --write  Replaces the results in bench/RESULTS.md with those of this run
  --dist   A build to measure, in place of a new one`;

function readArguments() {
  try {
    const options = { dist: { type: 'string' }, write: { type: 'boolean' } };
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    const unknown = positionals.find((row) => !ROWS.includes(row));
    if (unknown) throw new Error(`There is no row "${unknown}".`);
    const given = givenServer();
    return { ...values, rows: positionals.length > 0 ? positionals : ROWS, given, rnacos: given ? '' : findRnacos() };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}

const { dist, write, rows, given, rnacos } = readArguments();
const withPeers = canIsolate();
const run = (command, cwd) => execSync(command, { cwd: resolve(import.meta.dirname, cwd), stdio: 'inherit' });

run('node scripts/install-if-missing.mjs', '..');
if (!withPeers) {
  console.log('Skipping the peers: they need a loopback-only network namespace, which cannot be made here.');
} else if (!existsSync(join(import.meta.dirname, 'node_modules/.package-lock.json'))) {
  // Not `npm ci`, which refuses the lock file because the Rust binding names a FreeBSD package that it cannot find.
  run('npm install --no-save --ignore-scripts --no-audit --no-fund --loglevel=error', '.');
}
if (!dist) run('npm run -s build', '..');
const entry = resolve(dist ?? join(import.meta.dirname, '../dist'), 'esm/lib/index.js');
if (!existsSync(entry)) throw new Error(`There is no build at ${entry}.`);

const scratch = mkdtempSync(join(tmpdir(), 'nacos-nest-bench-'));
const relay = given && withPeers ? await relayOut(given, scratch) : undefined;
const plan = JSON.stringify({ rows, write, entry, scratch, withPeers, given, rnacos });
const command = [process.execPath, join(import.meta.dirname, 'measure.mjs'), plan];
const [program, ...args] = withPeers ? isolated(command) : command;
const measuring = spawn(program, args, { stdio: 'inherit' });
// It has to outlive a Ctrl-C, to take its documents off the server.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => measuring.kill(signal));
const [code] = await once(measuring, 'exit');
relay?.close();
rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
process.exitCode = code ?? 1;
