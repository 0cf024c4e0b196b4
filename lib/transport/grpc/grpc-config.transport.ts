import { hasCode } from '../../common/nacos.error.js';
import { signConfigOverGrpc } from '../auth/signing.js';
import type { Link } from '../link/link.js';
import { type DocumentApi, NetworkConfigTransport } from '../network.transport.js';
import { ConfigApi } from '../open-api/config.api.js';
import type { DocumentRow } from '../open-api/admin-request.js';
import type { NodeClient } from '../open-api/node-client.js';
import { ABSENT_MD5, type DocumentKey, groupByNamespace } from '../protocol/document.js';
import { toGrayName } from '../protocol/gray.js';
import { tenantOf } from '../protocol/names.js';
import type { CheckedPush } from '../protocol/replies.js';
import { kindOf } from '../transport.error.js';
import { type ConfigTransport, KEYS_PER_LISTEN, type ListenEntry } from '../transport.js';
import type { GrpcSession } from './grpc-session.js';

const SKIP_SILENT_HTTP_MS = 60_000;

const OVER_GRPC: DocumentApi<GrpcSession> = {
  async read(node, key, tag) {
    if (tag) await node.traits.require('grayOverGrpc');
    const reply = node.session.query('ConfigQueryRequest', { ...toWireKey(key), tag }, buildHeaders(node, key));
    return reply.catch((error: unknown) => (hasCode(error, 'DOCUMENT_NOT_FOUND') ? undefined : Promise.reject(error)));
  },

  async publish(node, key, { content, type, casMd5, encryptedDataKey, attributes, gray }) {
    if (casMd5) await node.traits.require('casOverGrpc');
    if (gray) await node.traits.require('grayOverGrpc');
    if (encryptedDataKey) await node.traits.require('dataKeyOverGrpc');
    if (casMd5 && encryptedDataKey !== undefined) await node.traits.require('dataKeyWithCas');
    const author = node.credentials.username ?? node.settings.appName;
    const rule = { tag: gray?.tag, betaIps: gray?.betaIps?.join() };
    const additionMap = { ...attributes, ...rule, type, encryptedDataKey, src_user: author };
    const body = { ...toWireKey(key), content, casMd5, additionMap };
    await node.session.request('ConfigPublishRequest', body, buildHeaders(node, key));
  },

  async remove(node, key) {
    await node.session.request('ConfigRemoveRequest', toWireKey(key), buildHeaders(node, key));
  },

  async stopGray(node, key, variant) {
    if (!(await node.traits.has('grayNames'))) return new ConfigApi().stopGray(node, key, variant);
    const body = { ...toWireKey(key), tag: toGrayName(variant) };
    await node.session.request('ConfigRemoveRequest', body, buildHeaders(node, key));
  },
};

export class GrpcConfigTransport extends NetworkConfigTransport<GrpcSession> implements ConfigTransport {
  /** When the HTTP port last gave no answer. Asking again soon would delay each publish by a timeout. */
  private httpSilentAt = -Infinity;

  constructor(connection: Link<GrpcSession>) {
    super(connection, OVER_GRPC);
  }

  onPush(push: CheckedPush): void {
    if (push.type === 'ConfigChangeNotifyRequest') this.changed$.next(push.body);
  }

  async listen(entries: readonly ListenEntry[]): Promise<void> {
    let rejection: unknown;
    for (const batch of splitIntoBatches(entries)) {
      try {
        await this.sendListens(true, batch);
      } catch (error) {
        // One namespace that we may not read must not silence the others.
        if (!hasCode(error, 'FORBIDDEN')) throw error;
        rejection ??= error;
      }
    }
    if (rejection) throw rejection;
  }

  async unlisten(keys: readonly DocumentKey[]): Promise<void> {
    for (const batch of splitIntoBatches(keys.map((key) => ({ key, md5: ABSENT_MD5 })))) {
      if (this.connection.session) await this.sendListens(false, batch);
    }
  }

  /** A client on gRPC must work where the HTTP port is closed. */
  protected override async readDetails(node: NodeClient, key: DocumentKey): Promise<DocumentRow | undefined | null> {
    if (performance.now() - this.httpSilentAt < SKIP_SILENT_HTTP_MS) return null;
    return super.readDetails(node, key).catch((error: unknown) => {
      if (kindOf(error) === 'timeout') this.httpSilentAt = performance.now();
      return null;
    });
  }

  private async sendListens(listen: boolean, batch: readonly ListenEntry[]): Promise<void> {
    const { namespace } = batch[0]!.key;
    const { changedConfigs } = await this.connection.call('config.listen', async (node) => {
      const tenant = (await node.traits.has('listensNeedPublic')) ? namespace : tenantOf(namespace);
      // Written out, because a spread is slow and each poll does this for every document.
      const configListenContexts = batch.map(({ key, md5 }) => ({ dataId: key.dataId, group: key.group, tenant, md5 }));
      return node.session.query('ConfigBatchListenRequest', { listen, configListenContexts }, buildHeaders(node));
    });
    if (listen) for (const key of changedConfigs) this.changed$.next(key);
  }
}

function buildHeaders({ credentials, settings: { appName } }: NodeClient, key?: DocumentKey): Record<string, string> {
  return {
    charset: 'UTF-8',
    exConfigInfo: 'true',
    ...(appName && { 'Client-AppName': appName }),
    ...signConfigOverGrpc(credentials, key?.namespace, key?.group),
  };
}

/** The server checks the permission of a batch by its first entry, so a batch has one namespace. */
function* splitIntoBatches(entries: readonly ListenEntry[]): Generator<ListenEntry[]> {
  for (const group of groupByNamespace(entries, ({ key }) => key).values()) {
    for (let start = 0; start < group.length; start += KEYS_PER_LISTEN)
      yield group.slice(start, start + KEYS_PER_LISTEN);
  }
}

function toWireKey({ dataId, group, namespace }: DocumentKey): object {
  return { dataId, group, tenant: tenantOf(namespace) };
}
