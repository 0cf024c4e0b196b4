import { parseObject } from '../../common/json.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import type { Session } from '../link/session.js';
import type { OpenApi } from './open-api.js';

const VERSION_PATHS = ['/v1/console/server/state', '/v3/admin/core/state'] as const;

export type Version = readonly [major: number, minor: number];

/** What the node says that it is. r-nacos says nothing. Not remembered: a load balancer can hide a change. */
export async function versionOf(
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
): Promise<Version | undefined> {
  for (const path of VERSION_PATHS) {
    // A gateway's 502 fails the request. It must not look like a server that has no version, and so no compare-and-set.
    const reply = await api.send(session, credentials, { method: 'GET', path, accept: ({ status }) => status < 502 });
    const state = parseObject(reply.text);
    const { version } = (state?.data ?? state ?? {}) as { version?: unknown };
    const [, major, minor] = (typeof version === 'string' && /^(\d+)\.(\d+)/.exec(version)) || [];
    if (major) return [Number(major), Number(minor)];
  }
  return undefined;
}

export function isAtLeast(version: Version | undefined, major: number, minor: number): boolean {
  return version !== undefined && (version[0] > major || (version[0] === major && version[1] >= minor));
}
