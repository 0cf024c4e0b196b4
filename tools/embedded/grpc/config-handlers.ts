import * as v from 'valibot';
import { messageOf } from '../../../lib/common/nacos.error.js';
import { WireError } from '../../../lib/transport/protocol/messages.js';
import type { CheckedParams } from '../../memory/checks.js';
import { toDocumentKey } from '../../memory/documents.js';
import { Refusal } from '../../memory/refusal.js';
import type { Cancel } from '../../memory/watchers.js';
import type { ServerState } from '../server-state.js';
import { textField, textMap, toQueryReply } from '../wire.js';
import type { ClientConnection } from './client-connection.js';
import { failure, handler, type RequestHandler } from './handler.js';

export interface WireConfigKey {
  dataId: string;
  group: string;
  tenant?: string | null;
}

const MAX_PUSH_TRIES = 50;

const keyFields = { dataId: textField, group: textField, tenant: textField };

function toCheckedParams({ dataId, group, tenant }: WireConfigKey): CheckedParams[] {
  return [{ dataId, group, namespace: tenant }];
}

/** Pushes each change until it is acknowledged. The key is spelled as the client sent it, since Java looks it up so. */
function pushChanges(
  { documents, settings }: ServerState,
  client: ClientConnection,
  key: WireConfigKey,
  name: string,
): Cancel {
  let cancelPending: Cancel | undefined;
  const push = (tries: number): void => {
    cancelPending?.();
    cancelPending = client.push('ConfigChangeNotifyRequest', { ...key, tenant: key.tenant || undefined }, () => {
      if (tries === MAX_PUSH_TRIES) return client.disconnect();
      cancelPending = client.timers.after(tries * 2 * settings.timings.pushRetryMs, () => push(tries + 1));
    });
  };
  const stopListening = documents.listen(
    toDocumentKey(key),
    () => push(1),
    () => ({ ...client.info, identity: client.identity, md5: client.heldMd5s.get(name) ?? '' }),
  );
  return () => {
    stopListening();
    cancelPending?.();
  };
}

export function configHandlers(state: ServerState): Record<string, RequestHandler> {
  const { documents } = state;
  const queryFailureFields = { lastModified: 0, beta: false };
  return {
    ConfigQueryRequest: handler({
      schema: v.object({ ...keyFields, tag: textField }),
      failureFields: queryFailureFields,
      access: ({ tenant, group }) => ({ action: 'r', namespace: tenant, group }),
      params: toCheckedParams,
      handle(request, { identity }) {
        const tag = request.tag || undefined;
        const document = documents.query(toDocumentKey(request), identity, tag);
        if (!document) {
          return { ...failure(WireError.configNotFound, 'config data not exist'), ...queryFailureFields, tag };
        }
        return toQueryReply(document);
      },
    }),

    ConfigPublishRequest: handler({
      schema: v.object({ ...keyFields, content: textField, casMd5: textField, additionMap: textMap }),
      access: ({ tenant, group }) => ({ action: 'w', namespace: tenant, group }),
      params: toCheckedParams,
      handle: ({ content, casMd5, additionMap, ...key }, client) =>
        documents
          .publish(
            toDocumentKey(key),
            { ...additionMap, content, casMd5 },
            { username: additionMap?.src_user, ip: client.info.ip },
          )
          .then(
            () => ({}),
            (error: unknown) => failure(error instanceof Refusal ? error.code : WireError.failed, messageOf(error)),
          ),
    }),

    ConfigRemoveRequest: handler({
      schema: v.object({ ...keyFields, tag: textField }),
      access: ({ tenant, group }) => ({ action: 'w', namespace: tenant, group }),
      params: toCheckedParams,
      async handle(request, client) {
        try {
          if (request.tag) documents.gray.stop(toDocumentKey(request), request.tag);
          else await documents.remove(toDocumentKey(request), { ip: client.info.ip });
          return {};
        } catch (error) {
          return failure(0, messageOf(error));
        }
      },
    }),

    ConfigBatchListenRequest: handler({
      schema: v.object({
        listen: v.nullish(v.boolean(), true),
        configListenContexts: v.nullish(v.array(v.object({ ...keyFields, md5: textField })), []),
      }),
      failureFields: { changedConfigs: [] },
      // Nacos looks at the first entry only, and wants permission for every group.
      access: ({ configListenContexts: [first] }) => ({ action: 'r', namespace: first?.tenant }),
      params: ({ configListenContexts }) => configListenContexts.flatMap(toCheckedParams),
      handle({ listen, configListenContexts }, client) {
        const changedConfigs: WireConfigKey[] = [];
        for (const { md5, ...key } of configListenContexts) {
          const name = `listen ${key.tenant}/${key.group}/${key.dataId}`;
          if (!listen) {
            client.release(name);
            continue;
          }
          client.hold(name, () => pushChanges(state, client, key, name));
          client.heldMd5s.set(name, md5);
          if (md5 !== documents.servedMd5(toDocumentKey(key), client.identity)) changedConfigs.push(key);
        }
        return { changedConfigs };
      },
    }),
  };
}
