import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { RequestRunner } from '../link/request-runner.js';
import type { Session } from '../link/session.js';
import { type AdminReply, type AdminRequest, sendAdmin } from '../open-api/admin-request.js';
import type { OpenApi } from '../open-api/open-api.js';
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

/** Sends an operator's request to the connected node, and explains a rejection. */
export class AdminApi {
  constructor(
    private readonly runner: Pick<RequestRunner<Session>, 'call'>,
    private readonly api: OpenApi,
  ) {}

  async send(operation: keyof typeof PURPOSES, request: AdminRequest): Promise<AdminReply> {
    const purpose = PURPOSES[operation];
    try {
      return await this.runner.call(
        `admin.${operation}`,
        (session, credentials) => sendAdmin(this.api, session, credentials, request),
        { repeatable: request.v1.method !== 'POST' },
      );
    } catch (error) {
      if (hasCode(error, 'FORBIDDEN')) throw missingPermission(error, purpose, request);
      if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
      throw new NacosError(error.code, `This server has no API to ${purpose}. ${error.message}`);
    }
  }
}

function missingPermission(error: NacosError, purpose: string, { scope, v1 }: AdminRequest): NacosError {
  const groups = scope?.group === undefined ? 'all groups' : `the group ${scope.group}`;
  const needed = scope
    ? `${v1.method ? 'write' : 'read'} permission on ${groups} of the namespace ${scope.namespace}`
    : 'the role of an administrator';
  return new TransportError(error.code, `To ${purpose}, the account needs ${needed}. ${error.message}`, kindOf(error));
}
