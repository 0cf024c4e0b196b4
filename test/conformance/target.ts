import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll } from '@jest/globals';
import { EmbeddedNacos } from '../../tools/embedded/index.js';
import { MemoryNacos } from '../../tools/memory/memory-nacos.js';
import { setUpInMemory } from '../../tools/testing/nacos-testing.module.js';
import { STOPPED_CLOCK } from '../../tools/testing/offline-setup.js';
import {
  ConfigManager,
  NacosAdmin,
  NacosModule,
  type NacosModuleOptions,
  NamingService,
  ServerListManager,
} from '../../lib/index.js';
import { SETUP_FACTORY } from '../../lib/nest/client.provider.js';
import { parseServers } from '../../lib/transport/server-list/server.js';
import { partsOf, startApp, startContext, TRANSPORTS } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { type Difference, KNOWN_DIFFERENCES } from './known-differences.js';

const given = (name: string) => process.env[`GIVEN_NACOS_${name}`] || undefined;

async function startEmbedded() {
  const auth = { username: 'nacos', password: 'p+w%d&x#1' };
  const nacos = await EmbeddedNacos.start({ auth });
  // Jest runs no hook in a file whose tests are all skipped, so each file needs one that runs on this server.
  afterAll(() => nacos.close());
  return { serverAddr: nacos.serverAddr, ...auth };
}

function buildBaseUrl(serverAddr: string) {
  const [{ host, port, secure, contextPath = '/nacos' }] = parseServers(serverAddr);
  return `${secure ? 'https' : 'http'}://${host}:${port}${contextPath}`;
}

/** `r-nacos`, or the version that the server states, with its set-up. */
async function identify(serverAddr: string) {
  const base = buildBaseUrl(serverAddr);
  // A kept connection can be closed by the server just as the next test file uses it.
  const get = (path: string) => fetch(base + path, { headers: { connection: 'close' } });
  const hasV1 = ![404, 410].includes((await get('/v1/ns/operator/metrics')).status);
  for (const path of ['/v1/console/server/state', '/v3/admin/core/state']) {
    const reply = await get(path);
    const state: any = await reply.json().catch(() => ({}));
    const { version, startup_mode: mode, datasource_platform: database } = state.data ?? state;
    // No API lists a server's plugins.
    const setUp = [
      mode === 'cluster' && mode,
      database && `on ${database}`,
      given('AES_PLUGIN') && 'with AES',
      !hasV1 && 'without v1',
    ];
    if (version) return [version, ...setUp].filter(Boolean).join(' ');
  }
  return 'r-nacos';
}

/** For a server with TLS on its gRPC port: the paths of the PEM files that are given. */
const pemFiles = ['ca', 'cert', 'key'].flatMap((name) => {
  const path = given(`GRPC_${name.toUpperCase()}`);
  return path ? [{ name, path }] : [];
});

function grpcTls() {
  const pems = Object.fromEntries(pemFiles.map(({ name, path }) => [name, readFileSync(path)]));
  return pemFiles.length > 0 ? { ...pems, http: false } : undefined;
}

/** The server of `NACOS_SERVER_ADDR`, or else an embedded one with auth on. */
export const target = given('SERVER_ADDR')
  ? { serverAddr: given('SERVER_ADDR')!, username: given('USERNAME'), password: given('PASSWORD'), tls: grpcTls() }
  : await startEmbedded();

/** The same for the command, where the scheme keeps the HTTP port plain. */
export const forCommand = {
  serverAddr: pemFiles.length > 0 ? target.serverAddr.replace(/^(?!\w+:\/\/)/, 'http://') : target.serverAddr,
  flags: pemFiles.map(({ name, path }) => ` --tls-${name} ${path}`).join(''),
};

const server = given('SERVER_ADDR') ? await identify(target.serverAddr) : 'embedded';

export function differs(name: Difference, transport: string) {
  const other = transport === 'the double' ? 'double' : server;
  return KNOWN_DIFFERENCES[name].some(
    (where) => where.server.test(other) && (where.transport ?? transport) === transport,
  );
}

export const transports = TRANSPORTS.filter(
  (each) => (given('TRANSPORT') ?? each) === each && !differs('no such transport', each),
);

/** With no server given, the suite also runs on the test double. */
export const transportsAndDouble = [...transports, ...(server === 'embedded' ? ['the double' as const] : [])];

/** The server may be shared, so no name is used twice. */
export function unique(prefix: string) {
  return `${prefix}-${randomBytes(5).toString('hex')}`;
}

/** A unique name for an MCP server, which is deleted after the test. Only the admin API can do that. */
export function uniqueMcpName(prefix: string) {
  const mcpName = unique(prefix);
  const { serverAddr, username = '', password = '' } = target;
  const base = buildBaseUrl(serverAddr);
  cleanup(async () => {
    if (server === 'embedded') return;
    const body = new URLSearchParams({ username, password });
    const login = await fetch(`${base}/v3/auth/user/login`, { method: 'POST', body });
    const { accessToken = '' }: any = await login.json().catch(() => ({}));
    await fetch(`${base}/v3/admin/ai/mcp?mcpName=${mcpName}`, { method: 'DELETE', headers: { accessToken } });
  });
  return mcpName;
}

/** Users get one for each app. Here all apps share it, as they share a server. */
const sharedMemory = new MemoryNacos(STOPPED_CLOCK, { paramCheck: true, retentionMs: Infinity });

async function startOnDouble(options: NacosModuleOptions) {
  const real = NacosModule.forRoot(options);
  const setup = { provide: SETUP_FACTORY, useValue: setUpInMemory(() => ({}), sharedMemory) };
  const app = await startContext({ imports: [{ ...real, providers: [...real.providers!, setup] }] });
  const [config, naming, servers] = [app.get(ConfigManager), app.get(NamingService), app.get(ServerListManager)];
  return { app, config, naming, servers, parts: partsOf(app), transport: partsOf(app).transport };
}

export async function connect(transport: (typeof transportsAndDouble)[number], options: NacosModuleOptions = {}) {
  const patience = { requestTimeoutMs: 10_000, intervals: { servicePollMs: 150 } };
  const started = await (transport === 'the double'
    ? startOnDouble(options)
    : startApp({ ...target, transport, ...patience, ...options }));
  return { ...started, admin: started.app.get(NacosAdmin) };
}
