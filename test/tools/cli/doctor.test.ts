/* oxlint-disable jest/expect-expect -- expectProblems asserts. */
import { describe, expect, test } from '@jest/globals';
import { once } from 'node:events';
import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { SWITCH_FILE } from '../../../lib/discovery/failover/failover-files.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { certificates } from '../../support/certificates.js';
import { cleanup, tempDir } from '../../support/cleanup.js';
import { deadAddress, FaultProxy } from '../../support/fault-proxy.js';
import { reservePort } from '../../support/ports.js';
import { scriptedHttp } from '../../support/scripted-nacos.js';
import { eventually } from '../../support/wait.js';
import { nacosNest, startCommand } from './support.js';

const ADMIN = { username: 'nacos', password: 'right' };
const LOGIN = { NACOS_USERNAME: 'nacos', NACOS_PASSWORD: 'right' };

/** `problems` has a line for each failure and warning: `status check: cause => cure`. */
async function doctor(line: string, env?: Record<string, string>) {
  const { code, jsonLines } = await nacosNest(`doctor --json ${line}`, { env });
  const [{ ok, checks }] = jsonLines();
  expect(code).toBe(ok ? 0 : 1);
  const problems: string[] = checks
    .filter(({ status }: any) => status === 'fail' || status === 'warn')
    .map(({ status, check, message, cure }: any) => `${status} ${check}: ${message} => ${cure}`);
  expect(ok).toBe(!problems.some((problem) => problem.startsWith('fail')));
  return { checks, problems };
}

async function expectProblems(line: string, patterns: RegExp[], env?: Record<string, string>) {
  expect((await doctor(line, env)).problems).toEqual(patterns.map((pattern) => expect.stringMatching(pattern)));
}

async function nacosWith(documents: Record<string, string>, options?: Parameters<typeof startNacos>[0]) {
  const nacos = await startNacos(options);
  for (const [dataId, content] of Object.entries(documents)) await nacos.publish(dataId, content);
  return nacos;
}

function filesIn(dir: string) {
  const entries = readdirSync(dir, { recursive: true, withFileTypes: true });
  return entries.map((entry) => [
    entry.name,
    entry.isFile() && readFileSync(join(entry.parentPath, entry.name), 'utf8'),
  ]);
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('a sound set-up passes, from the variables alone, and nothing changes', async () => {
    const [dir, cacheDir] = [tempDir(), tempDir()];
    const nacos = await nacosWith({ 'orders.yaml': 'limit: 1' }, { auth: ADMIN, dir });
    const before = filesIn(dir);
    const env = { ...LOGIN, NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_TRANSPORT: transport, NACOS_APP_NAME: 'orders' };
    const more = {
      NACOS_CACHE_DIR: cacheDir,
      NACOS_REGISTER: 'true',
      NACOS_REGISTER_IP: '127.0.0.1',
      NACOS_REGISTER_PORT: '7001',
    };

    const { code, stdout, stderr } = await nacosNest('doctor', { env: { ...env, ...more } });
    expect([code, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(/^ok +login +as "nacos"$/m);
    expect(stdout).toMatch(/^ok +documents +orders.yaml is yaml with 1 key/m);
    expect(stdout).toMatch(/^ok +address +the app would register 127.0.0.1:7001, the one given$/m);
    expect(stdout).toMatch(/Failures: 0. Warnings: 0.\n$/);
    expect([filesIn(dir), filesIn(cacheDir), nacos.instances('orders')]).toEqual([before, [], []]);
  });

  test('server down, although the app has a saved copy', async () => {
    const nacos = await nacosWith({ 'orders.yaml': 'limit: 1' });
    const proxy = await FaultProxy.start(nacos);
    await (await startApp({ serverAddr: proxy.serverAddr, transport, appName: 'orders' })).app.close();
    const saved = filesIn(process.env.JM_SNAPSHOT_PATH!);
    expect(JSON.stringify(saved)).toContain('limit: 1');
    await proxy.refuse();

    const { checks, problems } = await doctor(`-s ${proxy.serverAddr} --transport ${transport} -a orders`);
    expect(problems[0]).toMatch(/^fail http: Cannot reach .*ECONNREFUSED.* => Nothing listens there. Start Nacos/);
    expect(checks).toContainEqual({ check: 'documents', status: 'skip', message: 'needs a server that answers' });
    expect(filesIn(process.env.JM_SNAPSHOT_PATH!)).toEqual(saved);
  });

  test('wrong password, unknown user, and no login', async () => {
    const line = `-s ${(await startNacos({ auth: ADMIN })).serverAddr} --transport ${transport} -a orders`;
    const refused = /^fail login: .*refused the login of "\w+".* => Correct NACOS_USERNAME and NACOS_PASSWORD/;
    await expectProblems(line, [refused], { ...LOGIN, NACOS_PASSWORD: 'wrong' });
    await expectProblems(line, [refused], { ...LOGIN, NACOS_USERNAME: 'nobody' });
    await expectProblems(line, [
      /^fail login: The server wants a login, and none is set. => Set username and password/,
    ]);
  });

  test('no permission', async () => {
    const users = [{ username: 'app', password: 'pw', permissions: [{ namespace: 'other', access: 'r' as const }] }];
    const nacos = await nacosWith({ 'orders.yaml': 'limit: 1' }, { auth: { ...ADMIN, users } });
    await expectProblems(`-s ${nacos.serverAddr} --transport ${transport} -a orders --username app --password pw`, [
      /^fail permission: The account may not read .*orders.yaml \(group DEFAULT_GROUP, namespace public\).* => .*role read permission on the namespace public/,
      /^warn permission: The account may not look up services/,
    ]);
  });

  test('missing documents', async () => {
    const nacos = await nacosWith({ 'orders.yml': 'a: 1', 'shared.properties': 'a=1' });
    const line = `-s ${nacos.serverAddr} --transport ${transport}`;
    await expectProblems(`${line} -i G/common.yaml,optional:extra.yaml -i shared.yaml`, [
      /^fail documents: The import common.yaml \(group G, namespace public\) does not exist. => Publish it/,
      /^fail documents: The import shared.yaml .* => shared.properties exists/,
    ]);
    await expectProblems(`${line} -a stock`, [
      /^fail documents: None of stock, stock.yaml exists in namespace public, group DEFAULT_GROUP/,
    ]);
    await expectProblems(`${line} -a orders`, [
      /^fail documents: .* => The app does not read orders.yml. .*config.fileExtension/,
    ]);
    await expectProblems(`${line} -a orders --file-extension yml -p dev`, [/^warn documents: The profile "dev"/]);
    await expectProblems(`${line} -a stock --no-documents`, []);
  });
});

test('gRPC port closed: it names the port and both cures, and checks the rest over HTTP', async () => {
  const proxy = await FaultProxy.start(await nacosWith({ 'orders.yaml': 'limit: 1' }));
  await proxy.refuse('grpc');
  const grpcPort = Number(proxy.serverAddr.split(':')[1]) + 1000;
  const { checks, problems } = await doctor(`-s ${proxy.serverAddr} -a orders`);
  const words = `^fail grpc: Cannot reach 127.0.0.1:${grpcPort} over gRPC: .*ECONNREFUSED.* => Open .*grpcPort.*transport: 'http'`;
  expect(problems).toEqual([expect.stringMatching(new RegExp(words))]);
  expect(checks).toContainEqual(expect.objectContaining({ check: 'documents', status: 'ok' }));
});

test('other ways of getting the address wrong', async () => {
  const nacos = await startNacos();
  const dead = await deadAddress();
  const console3 = await scriptedHttp({ '/operator/metrics': ({ response }) => response.writeHead(500).end() });
  await expectProblems(`-s ${console3.serverAddr} --transport http`, [/^fail http: .* => .*not the console's/]);
  await expectProblems(`-s 127.0.0.1:${nacos.port + 1000} --transport http`, [
    /^fail http: .* => This looks like the gRPC port/,
  ]);
  await expectProblems(`-s ${nacos.serverAddr} --transport http --context-path /other`, [
    /^fail http: .* => .*contextPath/,
  ]);
  await expectProblems(`-s ${nacos.serverAddr} --transport http --tls`, [
    /^fail http: .* => This port does not speak TLS/,
  ]);
  await expectProblems(`-s ${nacos.serverAddr},${dead} --transport http`, [/^warn http: Cannot reach/]);
  await expectProblems(`--cluster-conf ${join(tempDir(), 'none')}`, [
    /^fail servers: Cannot get the server list .* => Put one/,
  ]);
  await expectProblems(`--endpoint ${nacos.serverAddr}`, []);
});

test('a port that resets the connection: the cure is the scheme that was not tried', async () => {
  // A reserved port, since a random one might look like the gRPC port.
  const port = await reservePort();
  const server = createServer((socket) => socket.once('data', () => socket.resetAndDestroy()));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  cleanup(() => once(server.close(), 'close'));
  await expectProblems(`-s 127.0.0.1:${port} --transport http`, [/^fail http: .* => If this port speaks TLS, set/]);
  for (const secure of [`127.0.0.1:${port} --tls`, `https://127.0.0.1:${port}`]) {
    await expectProblems(`-s ${secure} --transport http`, [/^fail http: .* => If this port does not speak TLS, drop/]);
  }
});

test('a certificate that is not trusted', async () => {
  const { ca, server } = await certificates();
  const line = `-s ${(await startNacos({ tls: server })).serverAddr}`;
  const caFile = join(tempDir(), 'ca.pem');
  writeFileSync(caFile, ca);
  await expectProblems(`${line} --tls`, [/^fail http: .* => Give the CA/, /^fail grpc: .* => Give the CA/]);
  await expectProblems(`${line} --tls-ca ${caFile}`, []);
});

describe('wrong namespace', () => {
  const data = [
    { namespace: '', namespaceShowName: 'public' },
    { namespace: '4f2a', namespaceShowName: 'staging' },
    { namespace: '9c1d', namespaceShowName: '生产 环境\u001b[2J' },
    { namespace: '77aa', namespaceShowName: '测试' },
  ];
  const serverWith = async (routes: Parameters<typeof scriptedHttp>[0]) => {
    const { serverAddr } = await scriptedHttp({
      '/configs': ({ response }) => response.writeHead(404).end('config data not exist'),
      '/instance/list': () => ({ hosts: [] }),
      ...routes,
    });
    return `-s ${serverAddr} --transport http`;
  };

  test.each(['/v1/console/namespaces', '/v3/admin/core/namespace/list'])('is told by %s', async (path) => {
    const line = await serverWith({ [path]: () => ({ code: path.startsWith('/v1') ? 200 : 0, data }) });
    await expectProblems(`${line} -n 4f2a`, []);
    await expectProblems(`${line} -a orders -n Staging`, [
      /^fail namespace: "Staging" is the display name .* => .* to "4f2a".$/,
    ]);
    await expectProblems(line, [/^fail namespace: "测试" is the display name .* to "77aa".$/], {
      NACOS_NAMESPACE: '测试',
    });
    await expectProblems(`${line} -n prod`, [
      /^fail namespace: .* no namespace with the id "prod". => .*"4f2a" \(shown as "staging"\)/,
    ]);
    expect((await nacosNest(`doctor ${line} -n prod`)).stdout).not.toContain('\u001b');
  });

  test('is only suspected where the list is refused', async () => {
    const line = await serverWith({ '/namespace/list': ({ response }) => response.writeHead(403).end() });
    await expectProblems(`${line} -n staging`, [/^warn namespace: .*staging may be a display name/]);
    await expectProblems(`${line} -n 测试`, [/^fail namespace: .*must be a namespace's id, not its display name/]);
  });
});

test('broken YAML gives the place and not the text; keys that Spring reads differently are named', async () => {
  const documents = {
    'orders.yaml': 'a: 1\npassword: "hunter2\n',
    'db.yaml': 'pin: 012345\nv: 1.10\nport: 80',
    'flat.yaml': 'a:1',
  };
  const nacos = await nacosWith(documents);
  const { problems, checks } = await doctor(`-s ${nacos.serverAddr} -a orders -i db.yaml -i flat.yaml`);
  expect(problems).toEqual([
    expect.stringMatching(/^warn spring: .* db.yaml .*: "pin", "v". => .*put those values in quotes/),
    expect.stringMatching(/^fail documents: The document flat.yaml .* one piece of text with no keys/),
    expect.stringMatching(
      /^fail documents: The document orders.yaml .* does not parse at line \d+, column \d+.* => Fix it/,
    ),
  ]);
  expect(JSON.stringify(checks)).not.toMatch(/hunter2|012345/);
});

test('a group-wide permission that does not allow listening', async () => {
  const users = [{ username: 'app', password: 'pw', permissions: [{ group: 'DEFAULT_GROUP', access: 'r' as const }] }];
  const nacos = await nacosWith({ 'orders.yaml': 'a: 1' }, { auth: { ...ADMIN, users } });
  const line = `-s ${nacos.serverAddr} -a orders --username app --password pw`;
  expect((await doctor(line)).problems).toEqual([
    expect.stringMatching(/^warn permission: Edits would arrive only with the polling job/),
  ]);
});

test('read-only cache', async () => {
  const line = `-s ${(await startNacos()).serverAddr}`;
  const dir = tempDir();
  // All code is loaded before the rights are dropped.
  await expectProblems(`${line} --cache-dir ${dir}`, []);
  chmodSync(dir, 0o555);
  // No permission holds root back.
  const isRoot = process.geteuid?.() === 0;
  if (isRoot) process.seteuid!(65_534);
  try {
    const words =
      /^fail cache: Cannot write to .*EACCES.* a start with Nacos down will fail. => Set cacheDir \(NACOS_CACHE_DIR\)/;
    await expectProblems(`${line} --cache-dir ${dir}`, [words]);
  } finally {
    if (isRoot) process.seteuid!(0);
  }
});

test("operators' files that hide the server, and an address that cannot be found", async () => {
  const nacos = await nacosWith({ 'orders.yaml': 'a: 1' });
  const dir = tempDir();
  for (const [folder, name] of [
    ['data/config-data/DEFAULT_GROUP', 'orders.yaml'],
    ['naming/public/failover', SWITCH_FILE],
  ]) {
    mkdirSync(join(dir, 'c', folder!), { recursive: true });
    writeFileSync(join(dir, 'c', folder!, name!), '1');
  }
  const { problems } = await doctor(
    `-s ${nacos.serverAddr} -a orders --cache-dir ${dir} --cache-name c --register-interface no-such`,
  );
  expect(problems).toEqual([
    expect.stringMatching(
      /^fail address: This host has no address on the interface "no-such".* => Set NACOS_REGISTER_IP/,
    ),
    expect.stringMatching(/^warn cache: An override file replaces orders.yaml/),
    expect.stringMatching(/^warn cache: The failover switch is on/),
  ]);
});

test('a signal ends it at once, with no false finding', async () => {
  const silent = await scriptedHttp({ '/operator/metrics': () => undefined });
  const command = startCommand(`doctor -s ${silent.serverAddr} --transport http --timeout 600000`);
  await eventually(() => silent.received('/metrics').length === 1);
  expect(await command.interrupt('SIGTERM')).toMatchObject({
    code: 143,
    stdout: expect.not.stringContaining('FAIL'),
    stderr: '',
  });
});
