import { hasCode, messageOf } from '../../../lib/common/nacos.error.js';
import { WireError } from '../../../lib/transport/protocol/messages.js';
import { CasRefusal } from '../../memory/documents.js';
import { Refusal } from '../../memory/refusal.js';
import type { RouteRequest, Routes } from '../http/exchange.js';
import type { ServerState } from '../server-state.js';
import { documentRoutes } from './document-routes.js';
import { mcpRoutes } from './mcp-routes.js';
import { serviceRoutes } from './service-routes.js';
import { CONSOLE_HEADER, type SessionView } from './views.js';
import { type ConsoleRoutes, Visitor } from './visitor.js';

function toStatus(error: unknown): number {
  if (error instanceof CasRefusal) return WireError.conflict;
  if (hasCode(error, 'INVALID_ARGUMENT')) return WireError.badRequest;
  return error instanceof Refusal ? error.code : WireError.failed;
}

function answering(handle: (request: RouteRequest) => object | Promise<object>): Routes[string] {
  return async (request) => {
    try {
      if (!request.header(CONSOLE_HEADER)) throw new Refusal(WireError.forbidden, 'Only the console may call this.');
      return { body: await handle(request) };
    } catch (error) {
      return { status: toStatus(error), body: { message: messageOf(error) } };
    }
  };
}

/** The namespaces in which the account may read something. An app that asks for a new one makes it known too. */
function readableNamespaces(state: ServerState, visitor: Visitor): string[] {
  const { documents, registry } = state;
  const scopes = [
    ...state.listNamespaces().map(({ id }) => ({ namespace: id })),
    ...documents.keys(),
    ...documents.listenedKeys(),
    ...registry.refs(),
    ...registry.subscribedRefs(),
  ];
  const readable = scopes.filter((scope) => scope.namespace && visitor.may('r', scope));
  return [...new Set(readable.map(({ namespace }) => namespace))];
}

/** What the page calls. It is no public API: the page and these routes are always of one release. */
export function apiRoutes(state: ServerState): Routes {
  const { accounts } = state;
  const routes: ConsoleRoutes = {
    'GET session': (_, visitor): SessionView => ({
      username: visitor.author.username,
      namespaces: readableNamespaces(state, visitor),
    }),
    ...documentRoutes(state),
    ...serviceRoutes(state),
    ...mcpRoutes(state),
  };

  const login = ({ credentials }: RouteRequest): object => {
    try {
      return accounts.login(credentials);
    } catch {
      throw new Refusal(401, 'The user name or the password is wrong.');
    }
  };

  return {
    'POST /console/api/login': answering(login),
    ...Object.fromEntries(
      Object.entries(routes).map(([name, route]) => [
        name.replace(' ', ' /console/api/'),
        answering((request) => route(request, new Visitor(accounts, request))),
      ]),
    ),
  };
}
