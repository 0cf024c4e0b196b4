import type { RequestRunner } from '../link/request-runner.js';
import type { Session } from '../link/session.js';
import type { OpenApi } from '../open-api/open-api.js';
import type { ConfigTransport } from '../transport.js';
import { AdminApi } from './admin-api.js';
import type { AdminTransport } from './admin-transport.js';
import { ConfigAdminApi } from './config-admin.api.js';
import { NamingAdminApi } from './naming-admin.api.js';

export function createAdminTransport(
  runner: Pick<RequestRunner<Session>, 'call'>,
  openApi: OpenApi,
  config: ConfigTransport,
): AdminTransport {
  const api = new AdminApi(runner, openApi);
  return { config: new ConfigAdminApi(api, config), naming: new NamingAdminApi(api) };
}
