import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll } from '@jest/globals';
import { EmbeddedNacos } from '../../lib/embedded/index.js';
import type { NacosModuleOptions } from '../../lib/index.js';
import { parseServers } from '../../lib/server-list/server.js';
import { startApp, TRANSPORTS } from '../support/app.js';
import { type Difference, KNOWN_DIFFERENCES } from './known-differences.js';

const given = (name: string) => process.env[`GIVEN_NACOS_${name}`] || undefined;

async function startEmbedded() {
  const auth = { username: 'nacos', password: 'p+w%d&x#1' };
  const nacos = await EmbeddedNacos.start({ auth });
  afterAll(() => nacos.close());
  return { serverAddr: nacos.serverAddr, ...auth };
}

/** `r-nacos`, or the version that the server states. */
async function identify(serverAddr: string) {
  const [{ host, port, secure, contextPath = '/nacos' }] = parseServers(serverAddr);
  const base = `${secure ? 'https' : 'http'}://${host}:${port}${contextPath}`;
  const hasV1 = ![404, 410].includes((await fetch(`${base}/v1/ns/operator/metrics`)).status);
  for (const path of ['/v1/console/server/state', '/v3/admin/core/state']) {
    const reply = await fetch(base + path);
    const state: any = await reply.json().catch(() => ({}));
    const version = state.version ?? state.data?.version;
    if (version) return hasV1 ? String(version) : `${version} without v1`;
  }
  return 'r-nacos';
}

/** For a server with TLS on its gRPC port. The variables name PEM files. */
function grpcTls() {
  const [ca, cert, key] = ['CA', 'CERT', 'KEY']
    .map((name) => given(`GRPC_${name}`))
    .map((path) => path && readFileSync(path));
  return ca ? { ca, cert, key, http: false } : undefined;
}

/** The server of `NACOS_SERVER_ADDR`, or else an embedded one with auth on. */
export const target = given('SERVER_ADDR')
  ? { serverAddr: given('SERVER_ADDR')!, username: given('USERNAME'), password: given('PASSWORD'), tls: grpcTls() }
  : await startEmbedded();

const server = given('SERVER_ADDR') ? await identify(target.serverAddr) : 'embedded';

export function differs(name: Difference, transport: string) {
  return KNOWN_DIFFERENCES[name].some(
    (where) => where.server.test(server) && (where.transport ?? transport) === transport,
  );
}

export const transports = TRANSPORTS.filter(
  (each) => (given('TRANSPORT') ?? each) === each && !differs('no such transport', each),
);

/** The server may be shared, so no name is used twice. */
export function unique(prefix: string) {
  return `${prefix}-${randomBytes(5).toString('hex')}`;
}

export function connect(transport: 'grpc' | 'http', options: NacosModuleOptions = {}) {
  return startApp({ ...target, transport, requestTimeoutMs: 10_000, intervals: { servicePollMs: 150 }, ...options });
}
