import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { commandIn, runNode } from '../support/command.mjs';
import { interleave, mapValues, medians } from '../support/statistics.mjs';

export const method =
  'Each figure is of a whole process, by the clock. The start is the median of 31 runs, beside a Node process with an empty ' +
  'script. A Git repository of YAML files with 21 keys each is pushed once, edited and pushed again, compared, and pulled into ' +
  'a new folder. The floor is a script that only publishes or gets the same documents through `NacosClient`, 32 at a time.';

const STARTS = 31;
const SIZES = [500, 5000];
const KEYS = Array.from({ length: 20 }, (_, key) => `key${key}: value\n`).join('');
const BARE = join(import.meta.dirname, '../probes/bare-command.mjs');

async function measureStart(main, folder, report) {
  const empty = join(folder, 'empty.js');
  writeFileSync(empty, '');
  const lines = { 'empty Node': [empty], 'nacos-nest --version': [main, '--version'] };
  const figures = medians(
    await interleave(Object.keys(lines), STARTS, async (name) => [(await runNode(lines[name])).ms]),
  );
  report.table('command: start to exit, ms', ['time'], figures);
  report.judge('--version over empty Node', figures['nacos-nest --version'][0] / figures['empty Node'][0], {
    atMost: 1.5,
  });
}

function commit(repository, folder, count, edit) {
  mkdirSync(folder, { recursive: true });
  for (let n = 0; n < count; n++) writeFileSync(join(folder, `app-${n}.yaml`), `id: ${n}-${edit}\n${KEYS}`);
  const git = (...args) =>
    execFileSync('git', args, { cwd: repository, env: { PATH: process.env.PATH }, stdio: 'ignore' });
  git('init');
  git('add', '.');
  git('-c', 'user.name=bench', '-c', 'user.email=bench@example.invalid', 'commit', '-m', edit);
}

/** For each verb, its time and that of its floor. */
async function measureFolder({ entry, scratch, connectionFor, connection, publisher }, count) {
  const server = await connectionFor(2);
  const namespace = server === connection ? await publisher.namespace() : 'public';
  const [source, copy] = [mkdtempSync(join(scratch, 'source-')), mkdtempSync(join(scratch, 'copy-'))];
  const documentsIn = (folder) => (namespace === 'public' ? folder : join(folder, `namespace=${namespace}`));
  const time = async (...args) => (await runNode(args, { ...server, namespace })).ms;
  const command = (verb, folder) =>
    time(commandIn(entry), 'config', verb, folder, '--group', 'DEFAULT_GROUP', '--timeout', '30000');
  const bare = (verb) => time(BARE, entry, verb, documentsIn(source));

  commit(source, documentsIn(source), count, 'first');
  const figures = { 'push that creates': [await command('push', source), await bare('publish')] };
  commit(source, documentsIn(source), count, 'second');
  figures['push that updates'] = [await command('push', source), await bare('publish')];
  figures.diff = [await command('diff', source), await bare('get')];
  figures.pull = [await command('pull', copy), await bare('get')];
  const pulled = readdirSync(documentsIn(copy)).filter((name) => name.endsWith('.yaml'));
  if (pulled.length !== count) throw new Error(`The pull wrote ${pulled.length} of ${count} documents.`);
  return figures;
}

export async function run(bench) {
  const { entry, scratch, report } = bench;
  await measureStart(commandIn(entry), scratch, report);

  const [few, many] = [await measureFolder(bench, SIZES[0]), await measureFolder(bench, SIZES[1])];
  const figures = mapValues(few, (times, verb) => [...times, ...many[verb]]);
  report.table('command: a folder of documents, ms', ['500', 'floor', '5,000', 'floor'], figures);
  for (const [verb, [small, smallFloor, large, largeFloor]] of Object.entries(figures)) {
    report.judge(`${verb}, time of 5,000 over time of 500`, large / small, { atMost: 10 });
    const ratio = Math.max(small / smallFloor, large / largeFloor);
    report.judge(`${verb}, over its floor, at the worse size`, ratio, { atMost: 1.5 });
  }
}
