import { isIPv6 } from 'node:net';
import { DEFAULT_NAMESPACE } from '../../protocol/names.js';
import { FilterRejection } from '../rejection.js';
import type { ServerState } from '../server-state.js';
import type { Reply, HttpRequest, Routes } from './exchange.js';

/** The release of Nacos whose replies these are. Clients tell by it what a server can do. */
const NACOS_VERSION = '2.5.1';

/** Logins, the address list, and what the server says of itself. */
export function serverRoutes({ accounts, documents, registry }: ServerState): Routes {
  const login = (request: HttpRequest): Reply => {
    try {
      const body = accounts.login(request.credentials);
      return { body, headers: { Authorization: `Bearer ${body.accessToken}` } };
    } catch (error) {
      if (error instanceof FilterRejection) return { status: error.code, body: error.message };
      throw error;
    }
  };

  return {
    'POST /v1/auth/login': login,
    'POST /v1/auth/users/login': login,
    'POST /v3/auth/user/login': login,

    'GET /serverlist': ({ message: { socket } }) => {
      const ip = socket.localAddress?.replace(/^::ffff:(?=\d+\.)/, '') ?? '';
      return { body: `${isIPv6(ip) ? `[${ip}]` : ip}:${socket.localPort}` };
    },

    'GET /v1/ns/operator/metrics': () => ({ body: { status: 'UP' } }),

    'GET /v1/console/server/state': () => ({
      body: { version: NACOS_VERSION, startup_mode: 'standalone', auth_enabled: String(accounts.enabled) },
    }),

    // A namespace exists here as soon as something is in it.
    'GET /v1/console/namespaces': () => {
      const configCounts = new Map([[DEFAULT_NAMESPACE, 0]]);
      for (const { namespace } of registry.refs()) if (namespace) configCounts.set(namespace, 0);
      for (const { namespace } of documents.keys()) configCounts.set(namespace, (configCounts.get(namespace) ?? 0) + 1);
      const data = Array.from(configCounts, ([id, configCount]) => ({
        namespace: id === DEFAULT_NAMESPACE ? '' : id,
        namespaceShowName: id,
        namespaceDesc: null,
        quota: 200,
        configCount,
        type: id === DEFAULT_NAMESPACE ? 0 : 2,
      }));
      return { body: { code: 200, message: null, data } };
    },
  };
}
