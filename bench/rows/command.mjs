import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { interleave, medians } from '../support/statistics.mjs';

export const method =
  'Each figure is of a whole process. The start is the median of 31 runs, beside a Node process with an empty script. ' +
  'A folder of YAML files with 21 keys each is pushed once to an empty embedded server, and pulled once into a new folder.';

const STARTS = 31;
const [FEW, MANY] = [500, 5000];
const PRINT_CPU = "process.on('exit', () => console.error(process.cpuUsage().user + process.cpuUsage().system));";
// With no variables, so that the user's own NACOS_* settings cannot send a push to another server.
const CHILD_OPTIONS = { env: {}, maxBuffer: 2 ** 26 };

async function runNode(...args) {
  const startedAt = performance.now();
  const { stderr } = await promisify(execFile)(process.execPath, args, CHILD_OPTIONS);
  return { ms: performance.now() - startedAt, stderr };
}

async function measureStart(main, folder, report) {
  const empty = join(folder, 'empty.js');
  writeFileSync(empty, '');
  const lines = { 'empty Node': [empty], 'nacos-nest --version': [main, '--version'] };
  const figures = medians(
    await interleave(Object.keys(lines), STARTS, async (name) => [(await runNode(...lines[name])).ms]),
  );
  report.table('command: start to exit, ms', ['time'], figures);
  report.judge('--version over empty Node', figures['nacos-nest --version'][0] / figures['empty Node'][0], {
    atMost: 1.5,
  });
}

/** Gives the time and the CPU time of the push, and of the pull. */
async function pushAndPull(main, folder, count) {
  const [source, copy, printCpu] = [`source-${count}`, `copy-${count}`, 'print-cpu.cjs'].map((name) =>
    join(folder, name),
  );
  writeFileSync(printCpu, PRINT_CPU);
  mkdirSync(source);
  const keys = Array.from({ length: 20 }, (_, key) => `key${key}: value\n`).join('');
  for (let n = 0; n < count; n++) writeFileSync(join(source, `app-${n}.yaml`), `id: ${n}\n${keys}`);

  const server = spawn(process.execPath, [main, 'serve', '--port', '0', '--json'], CHILD_OPTIONS);
  const stopServer = () => server.kill();
  process.once('exit', stopServer);
  try {
    const { serverAddr } = JSON.parse(await once(server.stdout, 'data'));
    const time = async (verb, dir) => {
      const flags = ['--server-addr', serverAddr, '--timeout', '30000'];
      const { ms, stderr } = await runNode('--require', printCpu, main, 'config', verb, dir, ...flags);
      return [ms, Number(stderr) / 1000];
    };
    const figures = { push: await time('push', source), pull: await time('pull', copy) };
    const pulled = readdirSync(copy).filter((name) => name.endsWith('.yaml'));
    if (pulled.length !== count) throw new Error(`The pull wrote ${pulled.length} of ${count} documents.`);
    return figures;
  } finally {
    stopServer();
  }
}

export async function run({ entry, scratch, report }) {
  const main = join(dirname(entry), '../tools/cli/main.js');
  const folder = mkdtempSync(join(scratch, 'command-'));
  await measureStart(main, folder, report);

  const [few, many] = [await pushAndPull(main, folder, FEW), await pushAndPull(main, folder, MANY)];
  report.table('command: a folder of documents, ms', ['500', 'CPU', '5,000', 'CPU'], {
    'config push': [...few.push, ...many.push],
    'config pull': [...few.pull, ...many.pull],
  });
  for (const verb of ['push', 'pull']) {
    report.judge(`config ${verb}, time of 5,000 over time of 500`, many[verb][0] / few[verb][0], { atMost: 10 });
  }
}
