import type { ClientParts } from '../../../lib/client/client-parts.js';
import { messageOf, type NacosError, toNacosError } from '../../../lib/common/nacos.error.js';
import { describeServers } from '../../../lib/transport/server-list/server-list.manager.js';
import { addressOf, type Server } from '../../../lib/transport/server-list/server.js';
import {
  buildBaseUrl,
  type ConnectionSettings,
  explainExpiry,
  buildGrpcTarget,
} from '../../../lib/transport/connection.settings.js';
import { GrpcTransport } from '../../../lib/transport/grpc/grpc.transport.js';
import { HttpTransport } from '../../../lib/transport/http/http.transport.js';
import { type FailureKind, kindOf } from '../../../lib/transport/transport.error.js';
import type { Transport } from '../../../lib/transport/transport.js';
import { fail, type Finding, ok, skip, warn } from './finding.js';

/** The error of each port that does not answer. */
interface Probe {
  readonly server: Server;
  readonly http?: NacosError;
  readonly grpc?: NacosError;
  readonly hasOnlyV3?: boolean;
}

interface Transports {
  readonly grpc: GrpcTransport;
  readonly http: HttpTransport;
}

const PROBES_AT_ONCE = 16;
const GRPC_CURE =
  'Open or publish that port too (Docker: -p 8848:8848 -p 9848:9848); a proxy must forward it as plain TCP. If it is ' +
  "mapped elsewhere, set grpcPort. For Nacos 1.x, or where it must stay closed, set transport: 'http' " +
  '(NACOS_TRANSPORT=http).';

const CURES: Partial<Record<FailureKind, string>> = {
  'unknown-host': 'The host name does not resolve. Check its spelling, and DNS from here.',
  'bad-certificate': 'Give the CA in tls.ca (--tls-ca), and use a host name that the certificate has.',
  'not-tls': 'This port does not speak TLS. Drop tls, or the https:// scheme.',
  'not-nacos': "Give Nacos's main port (8848, not the console's 8080) and the right contextPath.",
  unhealthy: "Give Nacos's main port (8848, not the console's 8080). If this is it, see the log of Nacos or its proxy.",
  starting: 'Wait until Nacos has started.',
};

export async function checkServerList({ servers, settings }: ClientParts): Promise<Finding> {
  try {
    await servers.start();
  } catch (error) {
    const cure =
      settings.serverList.kind === 'file'
        ? 'Put one host:port on each line of that file.'
        : 'Check endpoint (NACOS_ENDPOINT): it is an address server, not a Nacos node. For nodes, use serverAddr.';
    return fail('servers', messageOf(error), cure);
  }
  const why = settings.connection.usesDefaultAddress ? ', the default, since no address is set' : '';
  return ok('servers', `${describeServers(servers.getServers())}${why}`);
}

/** Also gives a transport that works, if there is one. With gRPC closed, the other checks go on over HTTP. */
export async function checkPorts(client: ClientParts): Promise<{ findings: Finding[]; transport?: Transport }> {
  const { connection } = client.settings;
  const wantsGrpc = connection.transport === 'grpc';
  const transports = bothTransports(client);
  const probes = await probeAll(client, transports, wantsGrpc);
  const hasHttp = probes.some(({ http }) => !http);
  const hasGrpc = wantsGrpc && probes.some(({ grpc }) => !grpc);
  const hasLogin = typeof connection.credentials === 'object' && Boolean(connection.credentials.username);

  const findings = probes.flatMap((probe) => {
    const { server, http, grpc } = probe;
    const ofHttp = http
      ? (hasHttp || (hasGrpc && !hasLogin) ? warn : fail)('http', http.message, httpCure(probe, connection))
      : describeHttp(server, probe.hasOnlyV3 === true, connection);
    if (!wantsGrpc) return [ofHttp];
    const ofGrpc = grpc
      ? (hasGrpc ? warn : fail)(
          'grpc',
          grpc.message,
          knownCure(grpc, connection) ?? (http ? 'Fix the HTTP port first.' : GRPC_CURE),
        )
      : ok('grpc', `${addressOf(buildGrpcTarget(server, connection))} answers`);
    return [ofHttp, ofGrpc];
  });
  if (!wantsGrpc) findings.push(skip('grpc', 'the transport is http'));
  return { findings, transport: hasGrpc ? transports.grpc : hasHttp ? transports.http : undefined };
}

function describeHttp(server: Server, hasOnlyV3: boolean, connection: ConnectionSettings): Finding {
  const answers = `${buildBaseUrl(server, connection)} answers`;
  if (!hasOnlyV3) return ok('http', answers);
  if (connection.transport === 'grpc') return ok('http', `${answers}, with the v3 API only`);
  if (!connection.gray?.tag) return ok('http', `${answers}, with the v3 API only, so documents are polled`);
  return warn(
    'http',
    `${answers}, with the v3 API only, which ignores the app's tag.`,
    "Use transport: 'grpc', or a beta.",
  );
}

function bothTransports({ settings, servers, http, context }: ClientParts): Transports {
  const parts = { settings: settings.connection, servers, http, context };
  return { grpc: context.lifetime.own(new GrpcTransport(parts)), http: context.lifetime.own(new HttpTransport(parts)) };
}

async function probeAll(
  { servers, context: { lifetime } }: ClientParts,
  transports: Transports,
  withGrpc: boolean,
): Promise<Probe[]> {
  const probes: Probe[] = [];
  const errorOf = (probe: Promise<unknown>): Promise<NacosError | undefined> =>
    probe.then(() => undefined, toNacosError);
  const probe = async (server: Server): Promise<Probe> => {
    const facts = transports.http.probe(server, lifetime.signal);
    const http = await errorOf(facts);
    const grpc = withGrpc ? await errorOf(transports.grpc.probe(server, lifetime.signal)) : undefined;
    // The login and the later checks then start with a node that answers.
    servers.setHealthy(server, !http && !grpc);
    return { server, http, grpc, hasOnlyV3: !http && (await facts).clientApi === 'v3' };
  };
  const all = servers.getServers();
  for (let start = 0; start < all.length && !lifetime.signal.aborted; start += PROBES_AT_ONCE) {
    probes.push(...(await Promise.all(all.slice(start, start + PROBES_AT_ONCE).map(probe))));
  }
  return probes;
}

function knownCure(error: NacosError | undefined, { tls }: ConnectionSettings): string | undefined {
  const kind = kindOf(error);
  return explainExpiry(tls) ?? (kind && CURES[kind]);
}

function httpCure({ server, http, grpc }: Probe, connection: ConnectionSettings): string {
  const { usesDefaultAddress, transport } = connection;
  const known = knownCure(http, connection);
  if (known) return known;
  if (transport === 'grpc' && !grpc) return 'Open this port too: a login goes over HTTP, also with gRPC.';
  // An HTTP/2 server's answer to HTTP/1.1 does not parse.
  if (kindOf(http) === 'not-http' || server.port % 10_000 === 9848) {
    return `This looks like the gRPC port. serverAddr takes the HTTP port, usually 1000 below it.`;
  }
  if (usesDefaultAddress)
    return 'Set NACOS_SERVER_ADDR, or start a development server with "npx --no nacos-nest serve".';
  if (kindOf(http) === 'connection-reset') {
    return buildBaseUrl(server, connection).startsWith('https:')
      ? 'If this port does not speak TLS, drop tls or the https:// scheme. Otherwise see its log: it may want a client certificate.'
      : 'If this port speaks TLS, set tls or use an https:// address.';
  }
  return kindOf(http) === 'nothing-listens'
    ? 'Nothing listens there. Start Nacos, or correct the address.'
    : 'Check the address, and that no firewall or network policy drops the traffic.';
}
