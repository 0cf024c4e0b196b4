import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { safeLine } from '../../../tools/cli/terminal.js';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { startChild } from '../../support/child.js';
import { tempDir } from '../../support/cleanup.js';
import { FaultProxy } from '../../support/fault-proxy.js';
import { eventually } from '../../support/wait.js';
import { nacosNest, startCommand } from './support.js';

const TEXT = 'title: 早安 🌅\nlimit: 1\n';
const HOSTILE = 'a\u001b]52;c;eA==\u0007b\u009b2J\u202ec\rd';

async function setUp(transport = 'grpc') {
  const nacos = await startNacos();
  const env = { NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_TRANSPORT: transport };
  const command = (line: string, options: Parameters<typeof nacosNest>[1] = {}) => nacosNest(line, { env, ...options });
  const stored = async (dataId: string) => (await command(`config get ${dataId} --json`)).jsonLines()[0];
  return { nacos, env, command, stored };
}

function fileWith(content: string | Buffer) {
  const file = join(tempDir(), 'input');
  writeFileSync(file, content);
  return file;
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('config publish and get round-trip, with a group, a namespace and an MD5', async () => {
    const { command } = await setUp(transport);
    const place = 'orders.yaml -g SHOP -n dev';
    expect(await command(`config publish ${place} --create-namespace`, { stdin: TEXT })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(md5Of(TEXT)),
    });
    expect(await command(`config get ${place}`)).toMatchObject({ code: 0, stdout: TEXT, stderr: '' });
    expect((await command(`config get ${place} --json`)).jsonLines()).toEqual([
      { dataId: 'orders.yaml', group: 'SHOP', namespace: 'dev', md5: md5Of(TEXT), type: 'yaml', content: TEXT },
    ]);
    expect((await command(`config publish ${place} - --cas-md5 ${md5Of(TEXT)}`, { stdin: 'a: 1' })).code).toBe(0);
    expect((await command(`config publish ${place} - --cas-md5 ${md5Of(TEXT)}`, { stdin: 'a: 2' })).code).toBe(6);
    const absent = await command('config get orders.yaml -n dev');
    expect(absent).toMatchObject({
      code: 5,
      stdout: '',
      stderr: expect.stringMatching(/does not exist.*display name/),
    });
    expect(readdirSync(process.env.JM_SNAPSHOT_PATH!)).toEqual([]);
  });

  test('config get --watch follows edits and a deletion, through a lost connection', async () => {
    const { nacos, env } = await setUp(transport);
    const proxy = await FaultProxy.start(nacos);
    const watch = startCommand(`config get rules -w --json -s ${proxy.serverAddr}`, { env });
    const seen = (...contents: unknown[]) =>
      eventually(() => expect(watch.output.jsonLines().map(({ content }) => content)).toEqual(contents));
    await seen(null);
    await nacos.publish('rules', 'one');
    await seen(null, 'one');
    proxy.cut();
    await nacos.remove('rules');
    await seen(null, 'one', null);
    expect((await watch.interrupt()).code).toBe(0);
    await eventually(() => proxy.openConnections() === 0);
  });

  test('instances lists services and instances', async () => {
    const { nacos, command } = await setUp(transport);
    const { naming } = await startApp({ serverAddr: nacos.serverAddr });
    await naming.registerInstance('stock', { ip: '127.0.0.1', port: 7001, weight: 2, metadata: { note: HOSTILE } });
    await naming.registerInstance('stock', { ip: '127.0.0.1', port: 7002, clusterName: 'east' });

    expect((await command('instances')).stdout).toBe('stock\n');
    const { stdout } = await command('instances stock');
    expect(stdout).toMatch(
      /^ADDRESS +HEALTHY.*\n127.0.0.1:7001 +yes +2 +DEFAULT +ephemeral +\{"note":"a\\u001b[ -~]+\n127.0.0.1:7002 .*\n$/,
    );
    const listed = await command('instances DEFAULT_GROUP@@stock -c DEFAULT --json');
    expect(listed.stdout).toMatch(/^[ -~]+\n$/);
    expect(listed.jsonLines()).toMatchObject([
      { service: 'stock', instances: [{ port: 7001, metadata: { note: HOSTILE } }] },
    ]);
    expect(await command('instances stock -g OTHER')).toMatchObject({
      code: 5,
      stderr: expect.stringContaining('group OTHER'),
    });
  });
});

test('instances --watch follows changes, down to none', async () => {
  const { nacos, env } = await setUp();
  const { naming } = await startApp({ serverAddr: nacos.serverAddr });
  const watch = startCommand('instances stock --watch --json', { env });
  const seen = (...counts: number[]) =>
    eventually(() => expect(watch.output.jsonLines().map(({ instances }) => instances.length)).toEqual(counts));
  await seen(0);
  await naming.registerInstance('stock', { ip: '127.0.0.1', port: 7001 });
  await seen(0, 1);
  await naming.deregisterInstance('stock', { ip: '127.0.0.1', port: 7001 });
  await seen(0, 1, 0);
  expect((await watch.interrupt('SIGTERM')).code).toBe(0);
});

describe('config publish', () => {
  test('takes a file as Windows saves it, or its very bytes', async () => {
    const { command, stored } = await setUp();
    const saved = `\uFEFF${TEXT.replaceAll('\n', '\r\n')}`;
    await command(`config publish a.YML ${fileWith(saved)}`);
    expect(await stored('a.YML')).toMatchObject({ content: TEXT, type: 'yaml' });
    await command(`config publish a.yaml ${fileWith(saved)} --exact`);
    expect((await command('config get a.yaml')).stdout).toBe(saved);
    await command('config publish b.yaml', {
      stdin: Readable.from([...Buffer.from(TEXT)].map((byte) => Buffer.of(byte))),
    });
    expect((await stored('b.yaml')).content).toBe(TEXT);
  });

  test('refuses what it would mangle, or what would not parse, and leaves the document', async () => {
    const { nacos, command, stored } = await setUp();
    await nacos.publish('a.yaml', TEXT);
    const endless = new Readable({ read: () => endless.push(Buffer.alloc(65_536, 'a')) });
    const cases: [string, string | Buffer | Readable, RegExp][] = [
      ['', Buffer.from(`\uFEFF${TEXT}`, 'utf16le'), /not UTF-8/],
      ['', Buffer.from('a: 1', 'utf16le'), /not UTF-8/],
      ['', Buffer.from('a: café', 'latin1'), /not UTF-8/],
      ['', '\uFEFF \r\n', /is blank/],
      ['', endless, /limit of 10 MiB/],
      ['', Object.assign(new PassThrough(), { isTTY: true }), /Give a file/],
      ['', 'a: [hunter2', /does not parse at line \d.*Nothing was published/],
      ['password=hunter2', '', /Cannot read the file: ENOENT/],
      ['--cas-md5=', 'a: 1', /32 hex digits/],
      ['--type yam', 'a: 1', /--type must be one of/],
    ];
    for (const [more, stdin, words] of cases) {
      const { code, stderr } = await command(`config publish a.yaml ${more}`, { stdin });
      expect([code, stderr]).toEqual([2, expect.stringMatching(words)]);
      expect(stderr).not.toContain('hunter2');
    }
    expect((await command('config publish cipher-a.yaml', { stdin: TEXT })).stderr).toMatch(/is encrypted/);
    expect((await stored('a.yaml')).content).toBe(TEXT);
    await command('config publish a.yaml --force', { stdin: 'a: [' });
    expect((await stored('a.yaml')).content).toBe('a: [');
  });

  test('keeps the type of a document that has no extension', async () => {
    const { command, stored } = await setUp();
    await command('config publish orders --type Properties', { stdin: 'a=1' });
    await command('config publish orders', { stdin: 'a=2' });
    expect(await stored('orders')).toMatchObject({ type: 'properties', content: 'a=2' });
  });

  test('stops waiting for stdin on a signal', async () => {
    const { env } = await setUp();
    const stdin = new PassThrough();
    stdin.write('half: of');
    const publish = startCommand('config publish a.yaml', { env, stdin });
    await eventually(() => stdin.readableLength === 0);
    expect((await publish.interrupt()).code).toBe(130);
    expect((await nacosNest('config get a.yaml', { env })).code).toBe(5);
  });
});

test('config get escapes control characters for a terminal only', async () => {
  const { nacos, command } = await setUp();
  await nacos.publish('a', `${HOSTILE}\r\n\tend`);
  expect((await command('config get a')).stdout).toBe(`${HOSTILE}\r\n\tend`);
  expect((await command('config get a', { isTTY: true })).stdout).toBe(
    'a\\u001b]52;c;eA==\\u0007b\\u009b2J\\u202ec\\u000dd\n\tend\n',
  );
});

test('escaping leaves no control character, and the meaning of JSON as it was', () => {
  const unit = fc
    .integer({ min: 0, max: 0x2070 })
    .map((code) => String.fromCharCode(code % 3 === 0 ? code % 0xa0 : code));
  const holds = (text: string) =>
    !/\p{Cc}/u.test(safeLine(text)) && JSON.parse(safeLine(JSON.stringify(text))) === text;
  expect(fc.check(fc.property(fc.string({ unit }), holds), { seed: 1 }).counterexample).toBeNull();
});

test('config explain names the layer of each key, and shows values only when asked', async () => {
  const { nacos, command } = await setUp();
  await nacos.publish('common.yaml', 'db: { host: a, pin: 012345 }\nttl: 5');
  await nacos.publish('orders.yaml', 'db.host: b');
  await nacos.publish('orders-dev.yaml', 'db.host: ${spring.application.name}-db');
  const line = 'config explain -a orders -p dev -i common.yaml';

  expect((await command(`${line} db`)).stdout).toBe(
    [
      'KEY      FROM             HIDES',
      'db.host  orders-dev.yaml  orders.yaml, common.yaml',
      'db.pin   common.yaml      -',
      '',
    ].join('\n'),
  );
  const [{ keys }] = (await command(`${line} --values --json`)).jsonLines();
  expect(keys.map(({ key, value }: any) => `${key}=${value}`)).toEqual(['db.host=orders-db', 'db.pin=012345', 'ttl=5']);
  expect((await command(`${line} nothing`)).code).toBe(5);
  expect((await command(`${line} -i missing.yaml`)).code).toBe(5);
  expect((await command('config explain')).code).toBe(2);
});

test("with Nacos down, no command answers from an app's saved copies", async () => {
  const { nacos } = await setUp();
  await nacos.publish('orders.yaml', TEXT);
  const proxy = await FaultProxy.start(nacos);
  const { app, config, naming } = await startApp({ serverAddr: proxy.serverAddr, appName: 'orders' });
  await naming.registerInstance('stock', { ip: '127.0.0.1', port: 7001 });
  await Promise.all([config.getConfig('orders.yaml'), naming.getAllInstances('stock')]);
  await app.close();
  await proxy.refuse();
  const lines = [
    'config get orders.yaml',
    'config get orders.yaml -w',
    'config explain -i optional:orders.yaml',
    'instances stock',
    'instances stock -w',
  ];
  for (const line of lines) {
    const { code, jsonLines } = await nacosNest(`${line} -s ${proxy.serverAddr} --timeout 20 --json`);
    expect([code, jsonLines()]).toEqual([
      3,
      [{ error: { code: 'UNAVAILABLE', message: expect.stringContaining('Cannot reach') } }],
    ]);
  }
});

test('serve runs a folder with a login until it is stopped, and names a port that is taken', async () => {
  const dir = tempDir();
  writeFileSync(join(dir, 'orders.yaml'), TEXT);
  const env = { NACOS_USERNAME: 'me', NACOS_PASSWORD: 'pw' };
  const server = startCommand(['serve', dir, '--port', '0', '--auth', '--json'], { env });
  const { serverAddr, port } = await eventually(() => server.output.jsonLines()[0] ?? false);
  expect(server.output.jsonLines()).toEqual([
    {
      serverAddr: `127.0.0.1:${port}`,
      port,
      grpcPort: port + 1000,
      consoleUrl: `http://${serverAddr}/nacos/`,
      dir,
      auth: true,
    },
  ]);

  expect((await nacosNest(`config get orders.yaml -s ${serverAddr}`, { env })).stdout).toBe(TEXT);
  expect((await nacosNest(`config get orders.yaml -s ${serverAddr}`)).code).toBe(4);
  expect(await nacosNest(`serve --port ${port}`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('EADDRINUSE'),
  });
  expect((await server.interrupt()).code).toBe(0);
});

test('every command has help with the exit codes, and --json', async () => {
  for (const name of ['serve', 'doctor', 'config get', 'config publish', 'config explain', 'instances']) {
    expect(await nacosNest(`${name} --help`)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Usage: .*--json.*Exit codes/s),
    });
  }
  expect((await nacosNest('serve --help')).stdout).toMatch(/default:\s+8848.*default:\s+"127.0.0.1"/s);
  expect(await nacosNest('')).toMatchObject({ code: 2, stderr: expect.stringContaining('Usage:') });
  expect((await nacosNest('--version')).stdout).toBe(`${JSON.parse(readFileSync('package.json', 'utf8')).version}\n`);
});

test.each([
  ['config get', /missing required argument 'dataId'/],
  ['docter', /Did you mean doctor/],
  ['doctor --pasword=hunter2', /unknown option '--pasword'/],
  ['doctor -Phunter2', /unknown option '-P'/],
  ['doctor -s me:hunter2@host', /The flag --server-addr is wrong/],
  ['doctor --timeout 3s', /whole number/],
  ['doctor -i a/b/c', /The flag --import must be/],
  ['doctor --username me', /only the flag --username has a value/],
  ['config get a --transport tcp', /The flag --transport must be grpc or http/],
  ['config get ../a', /The dataId/],
  ['instances --watch', /need a service/],
  ['serve --port 99999', /The flag --port must be/],
  ['serve --port 0 --auth', /needs NACOS_USERNAME/],
])('"%s" is a usage error', async (line, words) => {
  const { code, stdout, stderr } = await nacosNest(line);
  expect([code, stdout, stderr]).toEqual([2, '', expect.stringMatching(words)]);
  expect(stderr).not.toContain('hunter2');
  expect((await nacosNest(`${line} --json`)).jsonLines()).toEqual([
    { error: expect.objectContaining({ message: expect.stringMatching(words) }) },
  ]);
});

test('output that cannot be written is a failure', async () => {
  const { nacos, env } = await setUp();
  await nacos.publish('a', 'text');
  const get = startCommand('config get a', { env });
  get.io.stdout._write = (_chunk, _encoding, done) =>
    done(Object.assign(new Error('no space left'), { code: 'ENOSPC' }));
  expect(await get.done).toMatchObject({ code: 1, stderr: expect.stringContaining('Cannot write the output') });
});

describe('as a process', () => {
  test('serve ends cleanly on SIGTERM, with a client connected', async () => {
    const child = startChild('tools/cli/main.ts', { args: ['serve', '--port', '0'] });
    const [serverAddr] = await child.printed(/127\.0\.0\.1:\d+/);
    await (await startApp({ serverAddr })).config.publishConfig('a', 'text');
    child.process.kill('SIGTERM');
    expect([await child.exited, child.output]).toEqual([{ code: 0, signal: null }, child.stdout]);
  });

  test('a watch ends quietly when its reader has gone', async () => {
    const { nacos, env } = await setUp();
    await nacos.publish('a', 'first');
    const child = startChild('tools/cli/main.ts', { args: ['config', 'get', 'a', '--watch'], env });
    await child.printed(/first/);
    child.process.stdout.destroy();
    await nacos.publish('a', 'second');
    expect(await child.exited).toEqual({ code: 0, signal: null });
    expect(child.output).not.toMatch(/EPIPE|error/i);
  });
});
