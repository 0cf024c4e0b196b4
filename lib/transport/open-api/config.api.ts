import { hasCode, NacosError } from '../../common/nacos.error.js';
import { repeat } from '../../common/waiting.js';
import { BoundedMap } from '../../common/bounded-map.js';
import { signConfigRequest } from '../auth/signing.js';
import { isDecrypted } from '../protocol/admin.js';
import { documentId, type DocumentKey, type StoredDocument } from '../protocol/document.js';
import { type DocumentVariant, TAG_NAME, tagOf, toGrayName, variantInReply } from '../protocol/gray.js';
import { documentSchema, parseReply } from '../protocol/replies.js';
import { badInput, beingWritten, casConflict, LONG_DESCRIPTION } from '../transport.error.js';
import type { DocumentWrite } from '../transport.js';
import { saysNoDocument, toDocumentParams } from './admin-request.js';
import { encodeForm, type HttpReply, TOMCAT_FORM_BYTES } from './http-client.js';
import { type ApiRequest, type NodeClient, openEnvelope, V3_NOT_FOUND } from './node-client.js';

type ConfigRequest = Omit<ApiRequest, 'path'>;

const BEING_WRITTEN = 409;
const MAX_DESCRIPTION_LENGTH = 128;
const CONFIRM_ABSENCE_FOR_MS = 250;

/** The config routes of the HTTP API, in the generation that the node has. */
export class ConfigApi {
  /** The documents whose last read on the v3 API found nothing, by `documentId`. */
  private readonly absent = new BoundedMap<string, true>(50_000);

  async read(node: NodeClient, key: DocumentKey, tag?: string): Promise<StoredDocument | undefined> {
    if (node.session.facts.clientApi === 'v3') return this.readOnV3(node, key, tag);
    if (tag) await node.traits.require('grayOverHttp');
    const accept = (reply: HttpReply): boolean => reply.status === BEING_WRITTEN || saysNoDocument(reply);
    return parseDocument(key, await sendOnV1(node, key, { method: 'GET', query: { tag }, accept }));
  }

  async publish(
    node: NodeClient,
    key: DocumentKey,
    { casMd5, attributes, gray, ...fields }: DocumentWrite,
  ): Promise<void> {
    const { username } = node.credentials;
    // Nacos 1 takes the author from `username`, and later ones from `src_user`.
    const form = { ...fields, ...attributes, tag: gray?.tag, username, src_user: username ?? node.settings.appName };
    const headers = { casMd5, betaIps: gray?.betaIps?.join() };
    const post: ConfigRequest = { method: 'POST', form, headers, repeatable: !casMd5 };
    const explain = (error: unknown): never => {
      throw explainIfTooLarge(error, encodeForm(form).length, attributes?.desc);
    };
    if (node.session.facts.clientApi === 'v3') {
      return writeOnV3(node, key, { ...post, form: { ...form, configTags: attributes?.config_tags } }).catch(explain);
    }
    if (gray) await node.traits.require('grayOverHttp');
    if (casMd5) await node.traits.require('casOverHttp');
    if (fields.encryptedDataKey) await node.traits.require('dataKeyOverHttp');
    if (casMd5 && fields.encryptedDataKey !== undefined) await node.traits.require('dataKeyWithCas');
    // All that Nacos 3.0 says of a conflict.
    const accept = ({ status, text }: HttpReply): boolean => !!casMd5 && status === 500 && text === 'false';
    const reply = await sendOnV1(node, key, { ...post, accept }).catch(explain);
    if (accept(reply)) throw casConflict();
    confirm(reply.text.trim() === 'true');
  }

  async remove(node: NodeClient, key: DocumentKey): Promise<void> {
    if (node.session.facts.clientApi === 'v3') return writeOnV3(node, key, { method: 'DELETE' });
    confirm((await sendOnV1(node, key, { method: 'DELETE' })).text.trim() === 'true');
  }

  async stopGray(node: NodeClient, key: DocumentKey, variant: DocumentVariant): Promise<void> {
    if (node.session.facts.clientApi === 'v1') {
      await node.traits.require('grayOverHttp');
      const tag = (await node.traits.has('grayNames')) ? toGrayName(variant) : tagOf(variant);
      const { text } = await sendOnV1(node, key, { method: 'DELETE', query: tag ? { tag } : { beta: true } });
      // After a failure with no text, the v3 route tells the cause, such as a variant that does not exist.
      const hidesCause = text === '' && (await node.traits.has('silentStopGray'));
      if (!hidesCause) return confirm(tag ? text.trim() === 'true' : /"data":\s*true/.test(text));
    }
    await writeOnV3(node, key, { method: 'DELETE', query: { tag: toGrayName(variant) } });
  }

  /** This API also says "not found" when a read meets a write. So a new absence counts only if it lasts. */
  private async readOnV3(node: NodeClient, key: DocumentKey, tag?: string): Promise<StoredDocument | undefined> {
    if (tag)
      throw new NacosError('NOT_SUPPORTED', "The v3 HTTP API cannot read a tagged variant. Use transport: 'grpc'.");
    const id = documentId(key);
    const request: ApiRequest = { method: 'GET', path: '/v3/client/cs/config', query: toDocumentParams(key, 'v3') };
    const data = await repeat(async () => openEnvelope(await send(node, key, request), V3_NOT_FOUND), {
      forMs: this.absent.has(id) ? 0 : CONFIRM_ABSENCE_FOR_MS,
      signal: node.session.ended,
      until: (found) => found !== undefined,
    });
    if (data === undefined) return void this.absent.set(id, true);
    this.absent.delete(id);
    return parseReply(documentSchema, data);
  }
}

/** The signature, and what gray rules match on. Over HTTP, Nacos takes a client's address from `X-Forwarded-For`. */
export function configHeaders(node: NodeClient, namespace: string, group?: string): ApiRequest['headers'] {
  const { clientIp, tag } = node.settings.gray ?? {};
  return { 'X-Forwarded-For': clientIp, [TAG_NAME]: tag, ...signConfigRequest(node.credentials, namespace, group) };
}

function send(node: NodeClient, { namespace, group }: DocumentKey, request: ApiRequest): Promise<HttpReply> {
  return node.send({ ...request, headers: { ...request.headers, ...configHeaders(node, namespace, group) } });
}

function sendOnV1(node: NodeClient, key: DocumentKey, request: ConfigRequest): Promise<HttpReply> {
  return send(node, key, {
    ...request,
    path: '/v1/cs/configs',
    query: { ...toDocumentParams(key, 'v1'), ...request.query },
  });
}

/** The client API of Nacos 3 can only read. Writes go to its admin API, which an account with write permission may use. */
async function writeOnV3(node: NodeClient, key: DocumentKey, request: ConfigRequest): Promise<void> {
  const query = { ...toDocumentParams(key, 'v3'), ...request.query };
  confirm(openEnvelope(await send(node, key, { ...request, path: '/v3/admin/cs/config', query })) === true);
}

function confirm(isConfirmed: boolean): void {
  if (!isConfirmed) throw new NacosError('SERVER_ERROR', 'The server did not confirm the write.');
}

function parseDocument({ dataId }: DocumentKey, { status, text, headers }: HttpReply): StoredDocument | undefined {
  if (status === BEING_WRITTEN) throw beingWritten();
  if (status !== 200) return undefined;
  const md5 = headers['content-md5'];
  // A gateway's maintenance page comes with 200 too.
  if (!md5) throw new NacosError('SERVER_ERROR', 'The reply has no Content-MD5 header, so it is not from Nacos.');
  if (isDecrypted(dataId, text, md5)) {
    const message = `The server decrypts ${dataId} before it sends it over HTTP. Read it with transport: 'grpc'.`;
    throw new NacosError('NOT_SUPPORTED', message);
  }
  // Nacos 2.5 renamed the header to `tag`.
  const variant = variantInReply(headers.isbeta, headers.tag ?? headers[TAG_NAME.toLowerCase()]);
  return {
    content: text,
    md5,
    type: headers['config-type'],
    modifiedAtMs: Date.parse(headers['last-modified'] ?? '') || undefined,
    encryptedDataKey: headers['encrypted-data-key'] || undefined,
    ...(variant && { variant }),
  };
}

function explainIfTooLarge(error: unknown, bytes: number, description = ''): unknown {
  // The v1 route of Nacos 3 gives no cause.
  if (hasCode(error, 'INVALID_ARGUMENT') && description.length > MAX_DESCRIPTION_LENGTH) {
    return badInput(LONG_DESCRIPTION);
  }
  // Tomcat drops a form that is too large, and Nacos then fails as if no content had been sent.
  if (bytes <= TOMCAT_FORM_BYTES || !hasCode(error, 'SERVER_ERROR', 'INVALID_ARGUMENT')) return error;
  return new NacosError(
    'LIMIT_EXCEEDED',
    `The server did not take a publish of ${bytes} bytes. Over HTTP its limit is 2 MiB, unless its setting ` +
      "server.tomcat.max-http-form-post-size is raised. With transport: 'grpc' the limit is 10 MiB.",
  );
}
