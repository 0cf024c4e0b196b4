import { isIPv6 } from 'node:net';
import { FilterRefusal } from '../../memory/refusal.js';
import type { ServerState } from '../server-state.js';
import { plainAddress } from '../wire.js';
import type { RouteReply, RouteRequest, Routes } from './exchange.js';

/** The release of Nacos whose replies these are. Clients tell by it what a server can do. */
const NACOS_VERSION = '2.5.1';

/** Logins, the address list, and what the server says of itself. */
export function serverRoutes({ accounts }: ServerState): Routes {
  const login = (request: RouteRequest): RouteReply => {
    try {
      const body = accounts.login(request.credentials);
      return { body, headers: { Authorization: `Bearer ${body.accessToken}` } };
    } catch (error) {
      if (error instanceof FilterRefusal) return { status: error.code, body: error.message };
      throw error;
    }
  };

  return {
    'POST /v1/auth/login': login,
    'POST /v1/auth/users/login': login,
    'POST /v3/auth/user/login': login,

    'GET /serverlist': ({ message: { socket } }) => {
      const ip = plainAddress(socket.localAddress);
      return { body: `${isIPv6(ip) ? `[${ip}]` : ip}:${socket.localPort}` };
    },

    'GET /v1/ns/operator/metrics': () => ({ body: { status: 'UP' } }),

    'GET /v1/console/server/state': () => ({
      body: { version: NACOS_VERSION, startup_mode: 'standalone', auth_enabled: String(accounts.enabled) },
    }),
  };
}
