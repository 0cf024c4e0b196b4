import { md5Of } from '../../../../lib/transport/protocol/document.js';
import { DEFAULT_CLUSTER, normalizeNamespace } from '../../../../lib/transport/protocol/names.js';
import { Refusal } from '../../../memory/refusal.js';
import type { ServerState } from '../../server-state.js';
import { searchDocuments, showBeta, showDocument, toWirePage } from '../admin-routes.js';
import { authorizeDocument, type RouteRequest, type RouteReply, type Routes, authorizeService } from '../exchange.js';
import { success } from './envelope.js';

type WireFields = Record<string, unknown>;

/** The release of Nacos whose v3 replies these are. */
const NACOS_VERSION = '3.0.3';

/** A document or a row of the history, with the names that v3 gives its fields. */
function withV3Names({ group, tenant, lastModifiedTime, ...rest }: WireFields): WireFields {
  const time = typeof lastModifiedTime === 'string' && { modifyTime: Date.parse(lastModifiedTime) };
  return { ...rest, groupName: group, namespaceId: normalizeNamespace(tenant as string), ...time };
}

function successIfFound({ body }: RouteReply, whatIsMissing: string): RouteReply {
  if (typeof body === 'string') throw new Refusal(404, whatIsMissing);
  return success(withV3Names(body as WireFields));
}

/** The admin API of Nacos 3. Most routes do the work of a `v1` route, and give its answer in another shape. */
export function v3AdminRoutes(state: ServerState, v1: Routes): Routes {
  const { accounts, documents, registry, settings } = state;
  const viaV1 =
    (route: string, reshape: (body: WireFields, request: RouteRequest) => unknown): Routes[string] =>
    async (request) =>
      success(reshape((await v1[route]!(request)).body as WireFields, request));

  return {
    // Tools take this route for a sign that the v1 admin API has gone.
    ...(!settings.v1Api && {
      'GET /v3/admin/core/state': () =>
        success({ version: NACOS_VERSION, startup_mode: 'standalone', auth_enabled: String(accounts.enabled) }),
    }),

    'GET /v3/admin/core/namespace/list': viaV1('GET /v1/console/namespaces', ({ data }, request) => {
      accounts.authorize(request.credentials, { action: 'r', namespace: '*' });
      return (data as WireFields[]).map((one) => ({ ...one, namespace: normalizeNamespace(one.namespace as string) }));
    }),
    'POST /v3/admin/core/namespace': viaV1('POST /v1/console/namespaces', (isNew: unknown) => isNew === 'true'),

    'GET /v3/admin/cs/config': (request) =>
      successIfFound(showDocument(state, request), 'Config not exist, please publish Config first.'),
    'POST /v3/admin/cs/config': viaV1('POST /v1/cs/configs', () => true),
    'DELETE /v3/admin/cs/config': viaV1('DELETE /v1/cs/configs', () => true),
    'GET /v3/admin/cs/config/beta': (request) => {
      const { betaIps, ...beta } = showBeta(state, request) ?? {};
      if (!betaIps) throw new Refusal(404, 'Config is not in beta.');
      const grayRule = JSON.stringify({ type: 'beta', version: '1.0.0', expr: betaIps, priority: 2 ** 31 - 1 });
      return success({ ...withV3Names(beta), grayName: 'beta', grayRule });
    },
    'DELETE /v3/admin/cs/config/beta': (request) => {
      documents.gray.stop(authorizeDocument(state, request, 'w'), 'beta');
      return success(true);
    },
    'GET /v3/admin/cs/config/list': (request) => {
      const page = searchDocuments(state, request).body as { pageItems: WireFields[] };
      const pageItems = page.pageItems.map(({ content, ...rest }) =>
        withV3Names({ ...rest, md5: md5Of(content as string) }),
      );
      return success({ ...page, pageItems });
    },
    'GET /v3/admin/cs/config/listener': viaV1('GET /v1/cs/configs/listener', (body) => ({
      queryType: 'config',
      listenersStatus: body.lisentersGroupkeyStatus,
    })),
    'GET /v3/admin/cs/history/list': viaV1('GET /v1/cs/history', (page) => ({
      ...page,
      pageItems: (page.pageItems as WireFields[]).map(withV3Names),
    })),
    'GET /v3/admin/cs/history': async (request) =>
      successIfFound(await v1['GET /v1/cs/history']!(request), 'certain config history not exist'),

    'GET /v3/admin/ns/service/list': viaV1('GET /v1/ns/catalog/services', ({ count, serviceList }, request) =>
      toWirePage(request, Number(count), serviceList),
    ),
    'GET /v3/admin/ns/service': viaV1('GET /v1/ns/catalog/service', ({ service, clusters }) => {
      const { name, ...rest } = service as WireFields;
      const entries = (clusters as WireFields[]).map(({ name: clusterName, metadata }) => [
        clusterName,
        { clusterName, metadata },
      ]);
      return { ...rest, serviceName: name, clusterMap: Object.fromEntries(entries) };
    }),
    'GET /v3/admin/ns/instance/list': (request) => {
      const cluster = request.optional('clusterName') ?? DEFAULT_CLUSTER;
      return success(
        registry.instances(authorizeService(state, request, 'r')).filter((one) => one.clusterName === cluster),
      );
    },
    'PUT /v3/admin/ns/instance/partial': viaV1('PATCH /v1/ns/instance', () => 'ok'),
    'GET /v3/admin/ns/service/subscribers': viaV1('GET /v1/ns/service/subscribers', ({ count, subscribers }, request) =>
      toWirePage(
        request,
        Number(count),
        (subscribers as WireFields[]).map(({ ip, port, app }) => ({ ip, port, appName: app })),
      ),
    ),
  };
}
