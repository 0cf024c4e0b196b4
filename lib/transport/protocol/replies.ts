// Checks what a server sends, where it enters. A field that is missing or null gets its default. A field of another type
// makes its entry of a list invalid, and that entry is skipped. Outside a list it makes the whole reply invalid.
import * as v from 'valibot';
import { NacosError } from '../../common/nacos.error.js';
import { md5Of, type StoredDocument } from './document.js';
import { variantInReply } from './gray.js';
import { parseInstances, parseServiceId } from './instance.js';
import { DEFAULT_GROUP, normalizeNamespace } from './names.js';

export type ReplySchema<T> = v.GenericSchema<unknown, T>;

/** The error leaves out the reply, which may hold config. */
export function parseReply<T>(schema: ReplySchema<T>, body: unknown): T {
  const { success, output, issues } = v.safeParse(schema, body, { abortEarly: true });
  if (success) return output;
  throw new NacosError('SERVER_ERROR', `The reply has no valid ${v.getDotPath(issues[0]) ?? 'content'}.`);
}

export function validEntries<T>(entry: ReplySchema<T>): ReplySchema<T[]> {
  return v.pipe(
    v.array(v.fallback(v.optional(entry), undefined)),
    v.transform((entries) => entries.filter((each) => each !== undefined)),
  );
}

/** Text that the server may leave out, or send as null or empty. */
export const optionalText = v.pipe(
  v.nullish(v.string(), ''),
  v.transform((text) => text || undefined),
);
export const nonEmptyText = v.pipe(v.string(), v.nonEmpty());
export const flag = v.nullish(v.boolean());
export const anyObject = v.custom<Record<string, unknown>>(
  (input) => v.is(v.object({}), input) && !Array.isArray(input),
);

export const serviceNameList = v.pipe(
  validEntries(nonEmptyText),
  v.mapItems((id) => parseServiceId(id).name),
);

/** gRPC and the v3 HTTP API answer a read with the same object. */
export const documentSchema = v.pipe(
  v.object({
    content: v.string(),
    md5: optionalText,
    contentType: optionalText,
    encryptedDataKey: optionalText,
    beta: flag,
    tag: optionalText,
    lastModified: v.fallback(v.number(), 0),
  }),
  v.transform(({ content, md5 = md5Of(content), contentType: type, encryptedDataKey, ...reply }): StoredDocument => {
    const variant = variantInReply(reply.beta, reply.tag);
    const modifiedAtMs = reply.lastModified || undefined;
    return { content, md5, type, encryptedDataKey, modifiedAtMs, ...(variant && { variant }) };
  }),
);

const documentKey = v.pipe(
  v.object({ dataId: nonEmptyText, group: nonEmptyText, tenant: optionalText }),
  v.transform(({ dataId, group, tenant }) => ({ dataId, group, namespace: normalizeNamespace(tenant) })),
);

const instanceList = v.object({ serviceInfo: v.object({ hosts: v.pipe(v.unknown(), v.transform(parseInstances)) }) });

/** Nacos leaves the push's own name fields out. */
const serviceUpdate = v.pipe(
  v.object({ serviceInfo: v.object({ name: nonEmptyText, groupName: optionalText, hosts: v.unknown() }) }),
  v.transform(({ serviceInfo: info }) => ({
    service: parseServiceId(info.name, info.groupName ?? DEFAULT_GROUP),
    instances: parseInstances(info.hosts),
  })),
);

const patternChange = v.pipe(
  v.object({ groupKey: optionalText, serviceKey: optionalText, changedType: optionalText, changeType: optionalText }),
  v.transform((change) => ({
    key: change.groupKey ?? change.serviceKey,
    type: change.changedType ?? change.changeType,
  })),
  v.object({ key: nonEmptyText, type: nonEmptyText }),
);
const patternSync = v.object({
  groupKeyPattern: nonEmptyText,
  syncType: nonEmptyText,
  contexts: v.nullish(validEntries(patternChange), []),
});

/** What every gRPC reply has. */
export const outcomeSchema = v.object({
  resultCode: v.fallback(v.number(), 500),
  errorCode: v.fallback(v.optional(v.number()), undefined),
  message: v.fallback(v.string(), ''),
});

/** By the type of the request. Of the other replies, only the outcome is read. */
export const REPLY_SCHEMAS = {
  ServerCheckRequest: v.object({ connectionId: v.nullish(v.string(), ''), supportAbilityNegotiation: flag }),
  ConfigQueryRequest: documentSchema,
  ConfigBatchListenRequest: v.object({ changedConfigs: v.nullish(validEntries(documentKey), []) }),
  SubscribeServiceRequest: instanceList,
  ServiceQueryRequest: instanceList,
  ServiceListRequest: v.object({ count: v.number(), serviceNames: v.nullish(serviceNameList, []) }),
};

/** All but the setup ack also carry a `requestId`, which the ack must copy. */
const PUSH_SCHEMAS = {
  ClientDetectionRequest: v.object({}),
  SetupAckRequest: v.object({ abilityTable: v.nullish(anyObject, {}) }),
  ConnectResetRequest: v.object({ serverIp: optionalText, serverPort: optionalText }),
  ConfigChangeNotifyRequest: documentKey,
  NotifySubscriberRequest: serviceUpdate,
  ConfigFuzzyWatchSyncRequest: patternSync,
  ConfigFuzzyWatchChangeNotifyRequest: patternChange,
  NamingFuzzyWatchSyncRequest: patternSync,
  NamingFuzzyWatchChangeNotifyRequest: patternChange,
};

export type PushType = keyof typeof PUSH_SCHEMAS;
export type CheckedPush = { [T in PushType]: { type: T; body: v.InferOutput<(typeof PUSH_SCHEMAS)[T]> } }[PushType];
export type PatternChange = v.InferOutput<typeof patternChange>;

/** `undefined` for a push that we do not know. */
export function parsePush(type: string, body: object): CheckedPush | undefined {
  if (!Object.hasOwn(PUSH_SCHEMAS, type)) return undefined;
  return { type, body: parseReply<unknown>(PUSH_SCHEMAS[type as PushType], body) } as CheckedPush;
}
