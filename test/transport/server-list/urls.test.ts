import { describe, expect, it } from '@jest/globals';
import { once } from 'node:events';
import { createServer, type RequestListener, request as forward } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { resolveSettings } from '../../../lib/client/options/settings.js';
import { parseServers } from '../../../lib/transport/server-list/server.js';
import { buildBaseUrl, buildGrpcTarget } from '../../../lib/transport/connection.settings.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { certificates } from '../../support/certificates.js';
import { cleanup } from '../../support/cleanup.js';
import { portOf } from '../../support/fault-proxy.js';

const LOGIN = { username: 'nacos', password: 'a password' };

/** A gateway that serves the HTTP port of a plain Nacos under `prefix` alone, as an ingress does. */
async function startGateway(prefix: string, tls?: object) {
  const nacos = await startNacos({ auth: LOGIN });
  await nacos.publish('app.yaml', 'limit: 1');
  const paths: string[] = [];
  const serve: RequestListener = (request, response) => {
    const { url = '', method, headers } = request;
    paths.push(url.replace(/\?.*/, ''));
    if (!url.startsWith(`${prefix}/v`)) return void response.writeHead(404).end();
    const target = { host: '127.0.0.1', port: nacos.port, path: `/nacos${url.slice(prefix.length)}`, agent: false };
    const upstream = forward({ ...target, method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
    );
    request.pipe(upstream.on('error', () => response.destroy()));
  };
  const server = tls ? createTlsServer(tls, serve) : createServer(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanup(() => server.close().closeAllConnections());
  return {
    paths,
    address: `127.0.0.1:${portOf(server)}`,
    options: { ...LOGIN, appName: 'app', grpcPort: nacos.port + 1000 },
  };
}

describe.each(TRANSPORTS)('over %s, the login too honours', (transport) => {
  it('the context path /', async () => {
    const { paths, address, options } = await startGateway('');
    const { config } = await startApp({ ...options, transport, serverAddr: address, contextPath: '/' });

    expect(config.get('limit')).toBe(1);
    expect(paths).toContain('/v3/auth/user/login');
  });

  it('the scheme, port and path of a URL, with TLS for HTTP alone', async () => {
    const { ca, server } = await certificates();
    const { paths, address, options } = await startGateway('/team/registry', server);
    const serverAddr = `https://${address}/team/registry/`;
    const { config } = await startApp({ ...options, transport, serverAddr, tls: { ca, grpc: false } });

    expect(config.get('limit')).toBe(1);
    expect(paths).toContain('/team/registry/v3/auth/user/login');
  });
});

// A test cannot listen on 443.
it.each([
  ['https://a', undefined, 'https://a:443/nacos', { port: 1443, secure: true }],
  ['a', undefined, 'http://a:8848/nacos', { port: 9848, secure: false }],
  ['a', true, 'https://a:8848/nacos', { port: 9848, secure: true }],
  ['a', { http: false }, 'http://a:8848/nacos', { port: 9848, secure: true }],
])('%s with tls %j is dialled as %s', (serverAddr, tls, url, grpc) => {
  const { connection } = resolveSettings({ serverAddr, tls }, {});
  const [server] = parseServers(serverAddr);

  expect([buildBaseUrl(server, connection), buildGrpcTarget(server, connection)]).toEqual([
    url,
    { host: 'a', ...grpc },
  ]);
});
