import type { EmbeddedNacos } from '../../tools/embedded/index.js';
import { startNacos } from './app.js';

export const RESTRICTED = { username: 'restricted', password: 'restricted-password' };

type Access = 'r' | 'w' | 'rw' | '';

/** A server on which the account `RESTRICTED` has this access to the default namespace. */
export async function startRestricted(access: Access) {
  const users = [{ ...RESTRICTED, permissions: [] }];
  const nacos = await startNacos({ auth: { username: 'admin', password: 'admin-password', users } });
  setAccess(nacos, access);
  return nacos;
}

/** Changes an account's rights on the running server, as an operator does. */
export function setAccess(nacos: EmbeddedNacos, access: Access, username = RESTRICTED.username) {
  const user = nacos['state'].settings.auth!.users.find((each) => each.username === username)!;
  user.permissions = access ? [{ namespace: 'public', group: '*', access }] : [];
}
