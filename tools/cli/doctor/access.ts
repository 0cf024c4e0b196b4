import type { ClientParts } from '../../../lib/client/client-parts.js';
import { quote } from '../../../lib/common/log.js';
import { hasCode, messageOf } from '../../../lib/common/nacos.error.js';
import type { NacosSettings } from '../../../lib/client/options/settings.js';
import { describeDocument } from '../../../lib/transport/protocol/document.js';
import { DEFAULT_GROUP } from '../../../lib/transport/protocol/names.js';
import { Login } from '../../../lib/transport/auth/authenticator.js';
import { kindOf } from '../../../lib/transport/transport.error.js';
import type { Credentials } from '../../../lib/transport/connection.settings.js';
import { fail, type Finding, listOf, ok, warn } from './finding.js';
import type { Readings } from './readings.js';

export async function checkLogin(
  { http, servers, settings, context }: ClientParts,
  readings: Readings,
): Promise<Finding> {
  const { username, password = '', accessKey } = settings.connection.credentials as Credentials;
  const errors = [readings.read, readings.lookUp];
  if (!username) {
    if (accessKey) return ok('login', 'requests are signed with the access key');
    if (!errors.some((error) => hasCode(error, 'FORBIDDEN'))) return ok('login', 'the server asks for none');
    const cure = 'Set username and password, or NACOS_USERNAME and NACOS_PASSWORD.';
    return fail('login', 'The server wants a login, and none is set.', cure);
  }
  try {
    const login = new Login({ http, servers, context, settings: settings.connection });
    await login.request(username, password, context.lifetime.signal);
    return ok('login', `as ${quote(username)}`);
  } catch (error) {
    if (!errors.some(Boolean)) {
      const cure =
        'This server serves without a login. Drop username and password, or correct them before it wants one.';
      return warn('login', messageOf(error), cure);
    }
    const kind = kindOf(error);
    const cure =
      kind === 'wrong-credentials' || kind === 'unknown-user'
        ? 'Correct NACOS_USERNAME and NACOS_PASSWORD. A shell or an env file may have changed a $, # or quote in them.'
        : 'The login goes to the HTTP port. Make sure that it is open, and that a proxy passes the auth routes.';
    return fail('login', messageOf(error), cure);
  }
}

export function checkPermissions(settings: NacosSettings, readings: Readings, wantsDocuments: boolean): Finding[] {
  const { namespace, naming, config, registration } = settings;
  const { documents, read, listen, lookUp } = readings;
  const grant = (right: string, where: string): string =>
    `In the Nacos console, under Authority Control, give this account's role ${right} permission on the namespace ${where}.`;
  const findings: Finding[] = [];
  const refused = documents.filter(({ error }) => hasCode(error, 'FORBIDDEN')).map(({ key }) => describeDocument(key));

  if (wantsDocuments && read?.code === 'FORBIDDEN') {
    const what = listOf(refused) || `the config of group ${config.group ?? DEFAULT_GROUP}, namespace ${namespace}`;
    findings.push(
      (refused.length > 0 ? fail : warn)('permission', `The account may not read ${what}.`, grant('read', namespace)),
    );
  } else if (wantsDocuments && read) {
    findings.push(fail('permission', read.message, "The server's log has the cause."));
  } else if (wantsDocuments && listen) {
    const message = `Edits would arrive only with the polling job, since listening fails. ${listen.message}`;
    findings.push(warn('permission', message, grant('read', `${namespace}, for all its groups`)));
  }
  if (lookUp) {
    const isForbidden = lookUp.code === 'FORBIDDEN';
    const registers = registration.mode === 'auto';
    const where = `group ${naming.group}, namespace ${naming.namespace}`;
    const message = isForbidden ? `The account may not look up services in ${where}.` : lookUp.message;
    const cure = isForbidden
      ? grant(registers ? 'read and write' : 'read', naming.namespace)
      : "The server's log has the cause.";
    findings.push((registers || !wantsDocuments ? fail : warn)('permission', message, cure));
  }
  const what = wantsDocuments ? 'config and services' : 'services';
  return findings.length > 0 ? findings : [ok('permission', `${what} can be read; writing is not tried`)];
}
