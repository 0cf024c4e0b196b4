import { DEFAULT_CLUSTER } from '../../../../lib/transport/protocol/names.js';
import type { ServerState } from '../../server-state.js';
import { toQueryReply, toServiceInfo } from '../../wire.js';
import type { BeatingInstances } from '../beating-instances.js';
import { authorizeDocument, type Routes, authorizeService } from '../exchange.js';
import { authorizePoll, parseInstance } from '../naming-routes.js';
import { NOT_FOUND, success } from './envelope.js';

const UNKNOWN_INSTANCE = { code: 21_003, message: 'instance not found', data: null };
/** Unlike gRPC, this API writes out the fields that have no value. */
const QUERY_REPLY = { resultCode: 200, errorCode: 0, message: null, requestId: null, success: true };

/** The HTTP API that Nacos 3 has for clients. `v1` gives the routes that do the same work under another path. */
export function v3ClientRoutes(state: ServerState, beating: BeatingInstances, v1: Routes): Routes {
  return {
    'GET /v3/admin/core/state/liveness': () => success('ok'),
    'GET /v3/admin/core/state/readiness': () => success('ok'),

    'GET /v3/client/cs/config': (request) => {
      // It matches a beta, but takes no tag.
      const document = state.documents.servedTo(authorizeDocument(state, request, 'r'), {
        clientIp: request.client.ip,
      });
      if (!document) return { body: { ...NOT_FOUND, data: null } };
      const { tag = null, encryptedDataKey = null, ...fields } = toQueryReply(document);
      return success({ ...QUERY_REPLY, ...fields, tag, encryptedDataKey });
    },

    'POST /v3/client/ns/instance': async (request) => {
      if (request.flag('heartBeat', false)) {
        const known = beating.beat(authorizeService(state, request, 'w'), parseInstance(request, state));
        return known ? success('ok') : { body: UNKNOWN_INSTANCE };
      }
      await v1['POST /v1/ns/instance']!(request);
      return success('ok');
    },

    'DELETE /v3/client/ns/instance': async (request) => {
      await v1['DELETE /v1/ns/instance']!(request);
      return success('ok');
    },

    'GET /v3/client/ns/instance/list': (request) => {
      // With no name it lists only the default cluster. A list with no item in it, such as `,`, means all.
      const clusters = (request.optional('clusterName') ?? DEFAULT_CLUSTER).split(',').filter(Boolean).join();
      return success(toServiceInfo(state, authorizePoll(state, request), clusters, false).hosts);
    },
  };
}
