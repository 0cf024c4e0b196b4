import { parseObject } from '../../common/json.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import type { Session } from '../link/session.js';
import type { OpenApi } from './open-api.js';

const VERSION_PATHS = ['/v1/console/server/state', '/v3/admin/core/state'] as const;

/** Whether the node says that it is Nacos 2.`minor` or later. Not remembered: a load balancer can hide a change. */
export async function isAtLeastNacos2(
  minor: number,
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
): Promise<boolean> {
  for (const path of VERSION_PATHS) {
    const [itsMajor = 0, itsMinor = 0] = await versionAt(path, api, session, credentials);
    if (itsMajor > 2 || (itsMajor === 2 && itsMinor >= minor)) return true;
  }
  return false;
}

export async function isNacos1(api: OpenApi, session: Session): Promise<boolean> {
  const [major] = await versionAt(VERSION_PATHS[0], api, session, {});
  return major === 1;
}

async function versionAt(
  path: string,
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
): Promise<number[]> {
  const state = parseObject((await api.send(session, credentials, { method: 'GET', path, accept: () => true })).text);
  const { version } = (state?.data ?? state ?? {}) as { version?: unknown };
  return typeof version === 'string' ? version.split('.').map(Number) : [];
}
