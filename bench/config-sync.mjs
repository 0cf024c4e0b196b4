// Times `config push` and `config pull` of 500 and of 5,000 documents. Run `npm run build` first.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const MAIN = process.argv[2] ?? 'dist/esm/cli/main.js';
const REPORT_CPU = `data:text/javascript,process.on('exit',()=>{const u=process.cpuUsage();console.error(u.user+u.system)})`;
// With no variables, so that the user's own NACOS_* settings cannot redirect a push.
const env = {};

async function time(...args) {
  const startedAt = performance.now();
  const options = { env, maxBuffer: 2 ** 26 };
  const { stderr } = await promisify(execFile)(process.execPath, ['--import', REPORT_CPU, MAIN, ...args], options);
  return { wallMs: Math.round(performance.now() - startedAt), cpuMs: Math.round(Number(stderr) / 1000) };
}

async function measure(count) {
  const root = mkdtempSync(join(tmpdir(), 'nacos-nest-bench-'));
  const server = spawn(process.execPath, [MAIN, 'serve', '--port', '0', '--json'], { env });
  try {
    const { serverAddr } = JSON.parse(await once(server.stdout, 'data'));
    const [source, copy] = [join(root, 'source'), join(root, 'copy')];
    mkdirSync(source);
    const keys = Array.from({ length: 20 }, (_, key) => `key${key}: value\n`).join('');
    for (let n = 0; n < count; n++) writeFileSync(join(source, `app-${n}.yaml`), `id: ${n}\n${keys}`);
    const flags = ['--server-addr', serverAddr, '--timeout', '30000'];
    const push = await time('config', 'push', source, ...flags);
    const pull = await time('config', 'pull', copy, ...flags);
    if (readdirSync(copy).length !== count + 1) throw new Error('The pull has missed documents.');
    return { push, pull };
  } finally {
    server.kill();
    rmSync(root, { recursive: true });
  }
}

const [small, large] = [await measure(500), await measure(5000)];
for (const verb of ['push', 'pull']) {
  const cells = ['wallMs', 'cpuMs'].map((unit) => {
    const [a, b] = [small[verb][unit], large[verb][unit]];
    return `${unit} ${a} and ${b} (${(b / a).toFixed(1)} times)`;
  });
  console.log(`${verb} of 500 and 5,000 documents: ${cells.join(', ')}`);
}
