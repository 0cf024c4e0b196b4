import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { startNacos } from '../../support/app.js';
import { startChild } from '../../support/child.js';
import { nacosNest } from './support.js';

const URL = 'pg://u:$(id) `x` "早"@db';

async function setUp() {
  const nacos = await startNacos();
  await nacos.publish('orders.yaml', `db:\n  url: none\n  pin: 0123\n  nul: "secret\\0"\n`);
  await nacos.publish('orders-prod.yaml', `db.url: '${URL}/\${db.pin}'\n`);
  const env = { NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_APP_NAME: 'orders', NACOS_PROFILES: 'prod' };
  const exec = (script: string, ...args: string[]) =>
    startChild('tools/cli/main.ts', {
      env,
      args: ['exec', '--env', 'URL=db.url', '-e', 'PIN=db.pin', '--', process.execPath, '-e', script, '--', ...args],
    });
  return { env, exec };
}

test("exec gives a program the app's values and its own arguments as they are, and ends with its code", async () => {
  const { exec } = await setUp();
  const script =
    'console.log(JSON.stringify([process.env.URL, process.env.PIN, ...process.argv.slice(1)])); process.exitCode = 42';
  const child = exec(script, '$HOME; a b', '--json');
  expect(await child.exited).toEqual({ code: 42, signal: null });
  expect(JSON.parse(child.output)).toEqual([`${URL}/0123`, '0123', '$HOME; a b', '--json']);
});

test('exec passes on every signal, and waits for its program', async () => {
  const { exec } = await setUp();
  const child = exec(
    `let n = 0; process.on('SIGTERM', () => console.log('term', ++n)); console.log('up'); setTimeout(() => {}, 60000)`,
  );
  await child.printed(/up/);
  for (const count of [1, 2]) {
    child.process.kill('SIGTERM');
    await child.printed(new RegExp(`term.*${count}`));
  }
  child.process.kill('SIGHUP');
  expect(await child.exited).toEqual({ code: 129, signal: null });
});

test.each([
  ['--env A=db.none -- true', 5, 'db.none'],
  ['--env A=db -- true', 1, 'not a map'],
  ['--env A=db.nul -- true', 1, 'NUL'],
  ['--env db.url -- true', 2, 'NAME=key'],
  ['-- true', 2, '--env'],
  ['--env A=db.url -- no-such-program', 127, 'no such program'],
  ['--env A=db.url -s 127.0.0.1:1 --timeout 200 -- true', 3, 'Cannot reach'],
])('exec %s ends with %i', async (flags, code, words) => {
  const result = await nacosNest(`exec ${flags}`, await setUp());
  expect(result).toMatchObject({ code, stderr: expect.stringContaining(words) });
  expect(result.stderr).not.toMatch(/secret|pg:/);
});

test('--version is that of the package', async () => {
  const child = startChild('tools/cli/main.ts', { args: ['--version'] });
  await child.exited;
  expect(child.output).toBe(`${JSON.parse(readFileSync('package.json', 'utf8')).version}\n`);
});
