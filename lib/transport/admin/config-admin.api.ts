import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { NacosError } from '../../common/nacos.error.js';
import type { Page, PageRequest } from '../../common/paging.js';
import type {
  ConfigAdminTransport,
  DocumentListener,
  DocumentSummary,
  FullDocument,
  GrayVariant,
  ListScope,
  NamespaceSummary,
  Revision,
  RevisionContent,
} from '../protocol/admin.js';
import { type DocumentKey, md5Of } from '../protocol/document.js';
import { typeByExtension } from '../protocol/document-type.js';
import { parseGrayName } from '../protocol/gray.js';
import { normalizeNamespace } from '../protocol/names.js';
import type { ConfigTransport } from '../transport.js';
import { type AdminSender, parseAdminReply, parsePage, readRow } from '../open-api/admin-request.js';
import { optionalText, validEntries } from '../protocol/replies.js';

const ACTIONS = { I: 'created', U: 'updated', D: 'deleted' } as const;

const namespacesSchema = validEntries(
  v.object({ namespace: optionalText, namespaceShowName: optionalText, configCount: v.nullish(v.number(), 0) }),
);

// Nacos 1 and 2 list `group` and the content; Nacos 3 lists `groupName` and the MD5.
const summarySchema = v.object({
  dataId: v.string(),
  group: optionalText,
  groupName: optionalText,
  type: optionalText,
  md5: optionalText,
  content: optionalText,
});

// Nacos 1 and 2 give the addresses in `betaIps`. Nacos 3 gives them in `expr` of the JSON in `grayRule`.
const betaSchema = v.object({
  content: v.string(),
  md5: optionalText,
  encryptedDataKey: optionalText,
  betaIps: optionalText,
  grayRule: optionalText,
});

const time = v.nullish(v.pipe(v.union([v.string(), v.number()]), v.toDate()));
const revisionSchema = v.object({
  id: v.union([v.string(), v.number()]),
  opType: v.pipe(v.string(), v.trim(), v.picklist(['I', 'U', 'D'])),
  lastModifiedTime: time,
  modifyTime: time,
  srcUser: optionalText,
  srcIp: optionalText,
  publishType: optionalText,
  grayName: optionalText,
});
const revisionContentSchema = v.object({
  ...revisionSchema.entries,
  content: v.string(),
  md5: optionalText,
  appName: optionalText,
  extInfo: optionalText,
  encryptedDataKey: v.nullish(v.string()),
});
const extInfoSchema = v.fallback(v.record(v.string(), optionalText), {});

const md5ByIp = v.nullish(v.record(v.string(), v.fallback(v.string(), '')));
// The typo in the first name is that of Nacos 1 and 2.
const listenersSchema = v.object({ lisentersGroupkeyStatus: md5ByIp, listenersStatus: md5ByIp });

export class ConfigAdminApi implements ConfigAdminTransport {
  constructor(
    private readonly send: AdminSender,
    private readonly config: ConfigTransport,
  ) {}

  async listNamespaces(): Promise<NamespaceSummary[]> {
    const reply = await this.send('listNamespaces');
    return parseAdminReply(namespacesSchema, reply).map(({ namespace, namespaceShowName, configCount }) => {
      const id = normalizeNamespace(namespace);
      return { id, name: namespaceShowName ?? id, documentCount: configCount };
    });
  }

  async createNamespace(id: string, name: string): Promise<void> {
    // The v1 API takes the first name for the id, and the v3 API the second.
    const query = { customNamespaceId: id, namespaceId: id, namespaceName: name, namespaceDesc: name };
    const body = await this.send('createNamespace', undefined, query);
    if (body === true || body === 'true') return;
    throw new NacosError(
      'INVALID_ARGUMENT',
      `Nacos did not create the namespace ${id}: it exists, or a name is not valid.`,
    );
  }

  async listDocuments(scope: ListScope, page: PageRequest): Promise<Page<DocumentSummary>> {
    // The search mode `blur` would take `_` in a name for any character.
    const query = { search: 'accurate', ...page };
    const key = { dataId: '', group: scope.group ?? '', namespace: scope.namespace };
    const { items, ...counts } = parsePage(summarySchema, await this.send('listDocuments', key, query));
    return {
      ...counts,
      items: items.map(({ dataId, group, groupName, type, md5, content = '' }) => ({
        dataId,
        group: group ?? groupName ?? '',
        namespace: scope.namespace,
        // r-nacos lists no type.
        type: type ?? typeByExtension(dataId) ?? 'text',
        md5: md5 ?? md5Of(content),
      })),
    };
  }

  async readDocument(key: DocumentKey): Promise<FullDocument | undefined> {
    const row = await readRow(this.send, key);
    if (row === undefined) return undefined;
    // A client's read gives the text as it is stored.
    const stored = row && !row.isDecrypted ? row : await this.config.read(key);
    if (!stored) return undefined;
    const { content, md5, encryptedDataKey } = stored;
    const { type = stored.type ?? 'text', attributes, modifiedAt } = row ?? {};
    return { ...key, content, md5, encryptedDataKey, type, description: attributes?.desc, modifiedAt, attributes };
  }

  async readBeta(key: DocumentKey): Promise<GrayVariant | undefined> {
    const reply = await this.send('readBeta', key, { beta: true });
    if (reply === undefined) return undefined;
    const row = parseAdminReply(betaSchema, reply);
    const { content, md5 = md5Of(content), betaIps, grayRule = '' } = row;
    // Nacos before 2.5 gives no MD5, so the text may be a decrypted one, which must not be stored with the key.
    const encryptedDataKey = row.md5 && row.encryptedDataKey;
    const addresses = betaIps ?? parseObject(grayRule)?.expr;
    const ips = typeof addresses === 'string' ? addresses.split(',') : undefined;
    return { ...key, variant: 'beta', content, md5, encryptedDataKey, betaIps: ips };
  }

  async listRevisions(key: DocumentKey, page: PageRequest): Promise<Page<Revision>> {
    const reply = await this.send('history', key, { search: 'accurate', ...page });
    return parsePage(v.pipe(revisionSchema, v.transform(toRevision)), reply);
  }

  async readRevision(key: DocumentKey, nid: string): Promise<RevisionContent | undefined> {
    const reply = await this.send('readRevision', key, { nid });
    if (reply === undefined) return undefined;
    const row = parseAdminReply(revisionContentSchema, reply);
    const { content, md5 = md5Of(content), appName, extInfo = '' } = row;
    const { type, c_desc, config_tags, c_use, effect, c_schema } = v.parse(extInfoSchema, parseObject(extInfo));
    const attributes = { appName, config_tags, use: c_use, effect, schema: c_schema };
    const encryptedDataKey = row.encryptedDataKey ?? undefined;
    return { ...toRevision(row), content, md5, type, description: c_desc, attributes, encryptedDataKey };
  }

  async listListeners(key: DocumentKey): Promise<DocumentListener[]> {
    const reply = await this.send('listeners', key);
    const { listenersStatus, lisentersGroupkeyStatus } = parseAdminReply(listenersSchema, reply);
    return Object.entries(listenersStatus ?? lisentersGroupkeyStatus ?? {}).map(([ip, md5]) => ({ ip, md5 }));
  }
}

function toRevision(row: v.InferOutput<typeof revisionSchema>): Revision {
  return {
    id: String(row.id),
    action: ACTIONS[row.opType],
    at: row.lastModifiedTime ?? row.modifyTime ?? new Date(0),
    username: row.srcUser,
    ip: row.srcIp,
    isGray: row.publishType === 'gray',
    variant: parseGrayName(row.grayName),
  };
}
