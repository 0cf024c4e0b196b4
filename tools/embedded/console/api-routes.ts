import { WireError } from '../../../lib/transport/protocol/messages.js';
import { Refusal } from '../../memory/refusal.js';
import type { RouteRequest, Routes } from '../http/exchange.js';
import type { ServerState } from '../server-state.js';
import { documentRoutes } from './document-routes.js';
import { documentWrites } from './document-writes.js';
import { mcpRoutes } from './mcp-routes.js';
import { toFailureReply } from './refusals.js';
import { serviceRoutes } from './service-routes.js';
import { CONSOLE_HEADER, type SessionView } from './views.js';
import { type ConsoleRoutes, Visitor } from './visitor.js';

function answering(handle: (request: RouteRequest) => object | Promise<object>): Routes[string] {
  return async (request) => {
    try {
      if (!request.header(CONSOLE_HEADER)) throw new Refusal(WireError.forbidden, 'Only the console may call this.');
      return { body: await handle(request) };
    } catch (error) {
      return toFailureReply(error);
    }
  };
}

/** A namespace is known from anything in it: also from a deleted document, and from an app that asks for a name there. */
function describeSession(state: ServerState, request: RouteRequest, visitor: Visitor): SessionView {
  const { documents, registry, folderProblems } = state;
  const permitted = state.accounts.readableNamespaces(request.credentials);
  const readsAll = permitted.includes('*');
  const scopes = [
    ...state.listNamespaces().map(({ id }) => ({ namespace: id })),
    ...documents.keys(),
    ...documents.history.keys(),
    ...documents.gray.keys(),
    ...documents.listenedKeys(),
    ...Array.from(folderProblems.files.values(), ({ key }) => key),
    ...registry.refs(),
    ...registry.subscribedRefs(),
  ];
  const known = scopes.filter((scope) => visitor.may('r', scope)).map(({ namespace }) => namespace);
  return {
    username: visitor.author.username,
    namespaces: [...new Set([...known, ...permitted])].filter((id) => id && id !== '*'),
    readsAll,
    // They can name a file of any namespace.
    folderWarnings: visitor.may('r', { namespace: '*' }) ? folderProblems.others : [],
  };
}

/** What the page calls. It is no public API: the page and these routes are always of one release. */
export function apiRoutes(state: ServerState): Routes {
  const { accounts } = state;
  const routes: ConsoleRoutes = {
    'GET session': (request, visitor) => describeSession(state, request, visitor),
    ...documentRoutes(state),
    ...documentWrites(state),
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
