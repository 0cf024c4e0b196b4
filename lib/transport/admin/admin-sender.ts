import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { RequestRunner } from '../link/request-runner.js';
import type { Session } from '../link/session.js';
import { type AdminReply, type AdminRequest, sendAdmin } from '../open-api/admin-request.js';
import { kindOf, TransportError } from '../transport.error.js';

/** Each operation's name in the metrics, and its words in an error. */
const PURPOSES = {
  listNamespaces: 'list the namespaces',
  createNamespace: 'create a namespace',
  listDocuments: 'list documents',
  readDocument: 'read a document',
  readBeta: 'read a beta',
  history: 'read the history',
  readRevision: 'read the history',
  listeners: 'list the listeners',
  listServices: 'list services',
  listClusters: 'list instances',
  listInstances: 'list instances',
  editInstance: 'edit an instance',
  subscribers: 'list subscribers',
};

export type AdminSender = (operation: keyof typeof PURPOSES, request: AdminRequest) => Promise<AdminReply>;

/** Sends an operator's request to the connected node, and explains a rejection. */
export function createAdminSender(runner: Pick<RequestRunner<Session>, 'call'>): AdminSender {
  return async (operation, request) => {
    const repeatable = request.v1.method !== 'POST';
    try {
      return await runner.call(`admin.${operation}`, (node) => sendAdmin(node, request), { repeatable });
    } catch (error) {
      if (hasCode(error, 'FORBIDDEN')) throw missingPermission(error, PURPOSES[operation], request);
      if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
      throw new NacosError(error.code, `This server has no API to ${PURPOSES[operation]}. ${error.message}`);
    }
  };
}

function missingPermission(error: NacosError, purpose: string, { scope, v1 }: AdminRequest): NacosError {
  const groups = scope?.group === undefined ? 'all groups' : `the group ${scope.group}`;
  const needed = scope
    ? `${v1.method ? 'write' : 'read'} permission on ${groups} of the namespace ${scope.namespace}`
    : 'the role of an administrator';
  return new TransportError(error.code, `To ${purpose}, the account needs ${needed}. ${error.message}`, kindOf(error));
}
