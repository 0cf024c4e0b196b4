import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { median, OURS } from '../support/statistics.mjs';

const PROCESSES = 100;
const STARTS_AT_ONCE = 4;
const EDITS = 7;

export const method =
  '100 Nest processes acknowledge one document over gRPC, and `config publish --wait` edits it 7 times. The time is from ' +
  'the moment when the last process applies an edit to the exit of the command.';
export const needsQuietMachine = true;

export async function run({ start, publisher, connection, entry, report }) {
  const dataId = await publisher.publish('wait.properties', 'edit=0');
  const probes = [];
  const startOne = async (n) => {
    const probe = await start('acknowledge', OURS, { clientIp: `127.0.1.${n}` });
    await probe.call('start', dataId, true);
    probes.push(probe);
  };
  for (let n = 1; n <= PROCESSES; n += STARTS_AT_ONCE) {
    await Promise.all(Array.from({ length: STARTS_AT_ONCE }, (_, offset) => startOne(n + offset)));
  }
  while ((await publisher.client.admin.acknowledgements(dataId)).length < PROCESSES) await sleep(200);

  const { serverAddr, username, password } = connection;
  const env = { NACOS_SERVER_ADDR: serverAddr, NACOS_USERNAME: username, NACOS_PASSWORD: password };
  const args = [join(dirname(entry), '../tools/cli/main.js'), 'config', 'publish', dataId, '-', '--wait', '--json'];
  const delays = [];
  for (let edit = 1; edit <= EDITS; edit++) {
    const command = promisify(execFile)(process.execPath, args, { env });
    command.child.stdin.end(`edit=${edit}`);
    const { stdout } = await command;
    const endedAt = process.hrtime.bigint();
    const { processes } = JSON.parse(stdout.trim().split('\n').at(-1));
    if (processes.length !== PROCESSES) throw new Error(`The command waited for ${processes.length} processes.`);
    const times = await Promise.all(probes.map((probe) => probe.call('findAppliedAt', edit)));
    delays.push(Math.min(...times.map((appliedAt) => Number(endedAt - appliedAt) / 1e6)));
  }
  report.table('wait: from the last of 100 processes applying an edit to the exit, ms', ['median', 'slowest'], {
    'config publish --wait': [median(delays), Math.max(...delays)],
  });
  report.judge('ms after the last process', median(delays), { atMost: 1000 });
}
