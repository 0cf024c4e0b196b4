import { createServer, STATUS_CODES, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { isLoopback } from '../../../lib/common/loopback.js';
import { messageOf } from '../../../lib/common/nacos.error.js';
import { WireError } from '../../../lib/transport/protocol/messages.js';
import { FilterRefusal, Refusal } from '../../memory/refusal.js';
import { apiRoutes } from '../console/api-routes.js';
import { pageRoutes } from '../console/page-routes.js';
import { toServerTlsOptions } from '../port-pair.js';
import type { ServerState } from '../server-state.js';
import { configAdminRoutes, namingAdminRoutes } from './admin-routes.js';
import { BeatingInstances } from './beating-instances.js';
import { BROWSER_HEADERS, checkLoopbackHost, checkOrigin, isFromBrowser } from './browser-guard.js';
import { configRoutes } from './config-routes.js';
import { RouteRequest, type RouteReply, type Routes } from './exchange.js';
import { Form, readForm } from './form.js';
import { namingRoutes } from './naming-routes.js';
import { serverRoutes } from './server-routes.js';
import { v3AdminRoutes } from './v3/admin-routes.js';
import { v3ClientRoutes } from './v3/client-routes.js';
import { toFailureReply } from './v3/envelope.js';

/** As long as Tomcat's, so that clients do not reuse a socket just as it is closed. */
const KEEP_ALIVE_MS = 60_000;

/** Each part of Nacos words its errors in its own way. */
function replyTo(error: unknown, path: string): RouteReply {
  if (path.includes('/v3/') && !(error instanceof FilterRefusal)) return toFailureReply(error);
  const status = error instanceof Refusal ? error.code : WireError.failed;
  const message = messageOf(error);
  if (!(error instanceof FilterRefusal))
    return { status, body: path.includes('/v1/ns/') ? message : `caused: ${message};` };
  if (status === WireError.badRequest) return { status, body: `${message}\r\n` };
  return { status, body: { timestamp: new Date().toISOString(), status, error: STATUS_CODES[status], message, path } };
}

/** As on Nacos 3, a route that is switched off answers 410. */
function withoutV1(routes: Routes): Routes {
  const gone = (): never => {
    throw new FilterRefusal(410, 'Current API will be deprecated, please use the v3 API instead.');
  };
  return Object.fromEntries(
    Object.entries(routes).map(([name, route]) => [name, name.includes(' /v1/') ? gone : route]),
  );
}

function send(response: ServerResponse, { status = 200, headers, body }: RouteReply): void {
  const [type, text] = typeof body === 'string' ? ['text/plain', body] : ['application/json', JSON.stringify(body)];
  response.writeHead(status, {
    'Content-Type': `${type};charset=UTF-8`,
    'Content-Length': Buffer.byteLength(text),
    // The rest of a refused body is not worth reading.
    ...(!response.req.complete && { Connection: 'close' }),
    ...headers,
  });
  response.end(text);
}

/** The HTTP port: the logins, the v1 and v3 APIs, and the console. */
export class HttpEndpoint {
  readonly server: Server;
  private readonly routes: Map<string, Routes[string]>;
  private readonly page: Routes;
  private readonly consoleApi: Routes;
  private readonly beating: BeatingInstances;
  private isOnLoopback = true;

  constructor(private readonly state: ServerState) {
    const { tls, timings, contextPath } = state.settings;
    this.page = pageRoutes(contextPath);
    this.consoleApi = apiRoutes(state);
    this.beating = new BeatingInstances(state.registry, timings);
    const routes = {
      ...this.page,
      ...this.consoleApi,
      ...serverRoutes(state),
      ...configRoutes(state),
      ...configAdminRoutes(state),
      ...namingAdminRoutes(state),
      ...namingRoutes(state, this.beating),
    };
    const v3 = { ...v3ClientRoutes(state, this.beating, routes), ...v3AdminRoutes(state, routes) };
    this.routes = new Map(Object.entries({ ...(state.settings.v1Api ? routes : withoutV1(routes)), ...v3 }));
    this.server = tls?.http ? createHttpsServer(toServerTlsOptions(tls)) : createServer();
    this.server.keepAliveTimeout = KEEP_ALIVE_MS;
    this.server.on('listening', () => {
      this.isOnLoopback = isLoopback((this.server.address() as AddressInfo).address);
    });
    this.server.on(
      'request',
      (message: IncomingMessage, response: ServerResponse) => void this.serve(message, response),
    );
  }

  close(): void {
    this.beating.close();
  }

  private async serve(message: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, path = '', query = ''] = /^([^?]*)\??(.*)$/.exec(message.url ?? '') ?? [];
    try {
      const routeName = this.toRouteName(message.method, path);
      if (isFromBrowser(message.headers)) this.checkBrowser(message, response, routeName);
      const route = this.routes.get(routeName);
      if (!route) throw new FilterRefusal(404, 'No message available');
      const params = [new Form(Buffer.from(query)), await readForm(message)] as const;
      const onEnd = (listener: () => void): void =>
        response.closed ? listener() : void response.once('close', listener);
      send(
        response,
        await route(
          new RouteRequest(message, params, onEnd, path.startsWith(`${this.state.settings.contextPath}/v3/`)),
        ),
      );
    } catch (error) {
      send(response, replyTo(error, path));
    }
  }

  private checkBrowser({ headers }: IncomingMessage, response: ServerResponse, routeName: string): void {
    for (const [name, value] of Object.entries(BROWSER_HEADERS)) response.setHeader(name, value);
    if (this.isOnLoopback) checkLoopbackHost(headers, this.state.settings.host);
    // A link on any site may lead to the page, which holds no data.
    if (Object.hasOwn(this.page, routeName)) return;
    checkOrigin(headers, { allowOwn: Object.hasOwn(this.consoleApi, routeName) });
  }

  /** Empty for a path outside the context path. The root leads to the console too. */
  private toRouteName(method: string | undefined, path: string): string {
    const { contextPath } = this.state.settings;
    if (path === '/') return `${method} `;
    if (!`${path}/`.startsWith(`${contextPath}/`)) return '';
    return `${method} ${path.slice(contextPath.length).replace(/\/$/, '')}`;
  }
}
