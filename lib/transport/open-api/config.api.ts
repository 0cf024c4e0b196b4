import { hasCode, NacosError } from '../../common/nacos.error.js';
import { type DocumentKey, type StoredDocument } from '../protocol/document.js';
import { type DocumentVariant, grayNameOf, TAG_NAME, tagOf, variantInReply } from '../protocol/gray.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import type { Session } from '../link/session.js';
import { beingWritten, casConflict, noGrayReleases, notPublished, retryWhileBeingWritten } from '../server-errors.js';
import type { DocumentWrite } from '../transport.js';
import { isDecrypted, saysNoDocument } from './document-details.js';
import { dataIn } from './envelope.js';
import { encodeForm, TOMCAT_FORM_BYTES } from './form.js';
import type { HttpReply } from './http-client.js';
import type { ApiRequest, OpenApi } from './open-api.js';
import { configSignatureOf, v1ParamsOf, v3ParamsOf } from './request-parts.js';
import { isAtLeast, versionOf } from './server-version.js';

/** A request about one document. */
export interface DocumentRequest {
  readonly session: Session;
  readonly credentials: AccessCredentials;
  readonly key: DocumentKey;
}

/** The config routes of one generation of the HTTP API. */
export interface ConfigApi {
  read(request: DocumentRequest, tag?: string): Promise<StoredDocument | undefined>;
  publish(request: DocumentRequest, write: DocumentWrite): Promise<void>;
  remove(request: DocumentRequest): Promise<void>;
  stopGray(request: DocumentRequest, variant: DocumentVariant): Promise<void>;
}

const BEING_WRITTEN = 409;

export class ConfigApiV1 implements ConfigApi {
  constructor(private readonly api: OpenApi) {}

  async read(request: DocumentRequest, tag?: string): Promise<StoredDocument | undefined> {
    if (tag && !(await versionOf(this.api, request.session, request.credentials))) throw noGrayReleases();
    const accept = (reply: HttpReply): boolean => reply.status === BEING_WRITTEN || saysNoDocument(reply);
    return retryWhileBeingWritten(
      async () => documentOf(request.key, await this.send(request, { method: 'GET', query: { tag }, accept })),
      request.session.ended,
    );
  }

  async publish(request: DocumentRequest, write: DocumentWrite): Promise<void> {
    const { casMd5, encryptedDataKey, gray } = write;
    if (casMd5 || encryptedDataKey || gray) {
      const version = await versionOf(this.api, request.session, request.credentials);
      if (gray && !version) throw noGrayReleases();
      if ((casMd5 || encryptedDataKey) && !isAtLeast(version, 2, 3)) {
        throw notPublished(casMd5 ? 'casMd5' : 'encryptedDataKey', 'Over HTTP that needs Nacos 2.3 or later.');
      }
    }
    // All that Nacos 3.0 says of a conflict.
    const accept = ({ status, text }: HttpReply): boolean => !!casMd5 && status === 500 && text === 'false';
    const reply = await sendWrite(this.api, request, write, (post) => this.send(request, { ...post, accept }));
    if (accept(reply)) throw casConflict();
    confirm(reply.text.trim() === 'true');
  }

  async remove(request: DocumentRequest): Promise<void> {
    confirm((await this.send(request, { method: 'DELETE' })).text.trim() === 'true');
  }

  async stopGray(request: DocumentRequest, variant: DocumentVariant): Promise<void> {
    const version = await versionOf(this.api, request.session, request.credentials);
    if (!version) throw noGrayReleases();
    const tag = isAtLeast(version, 2, 5) ? grayNameOf(variant) : tagOf(variant);
    const { text } = await this.send(request, { method: 'DELETE', query: tag ? { tag } : { beta: true } });
    // Nacos 3.0 answers with no text when this route fails, as it does for a variant that does not exist.
    if (text === '' && isAtLeast(version, 3, 0)) return stopGrayOnV3(this.api, request, variant);
    confirm(tag ? text.trim() === 'true' : /"data":\s*true/.test(text));
  }

  private send({ session, credentials, key }: DocumentRequest, request: Omit<ApiRequest, 'path'>): Promise<HttpReply> {
    return this.api.send(session, credentials, {
      ...request,
      path: '/v1/cs/configs',
      query: { ...v1ParamsOf(key), ...request.query },
      headers: { ...request.headers, ...configHeaders(this.api, credentials, key) },
    });
  }
}

export async function stopGrayOnV3(
  api: OpenApi,
  { session, credentials, key }: DocumentRequest,
  variant: DocumentVariant,
): Promise<void> {
  const reply = await api.send(session, credentials, {
    method: 'DELETE',
    path: '/v3/admin/cs/config',
    query: { ...v3ParamsOf(key), tag: grayNameOf(variant) },
    headers: configHeaders(api, credentials, key),
  });
  confirm(dataIn(reply) === true);
}

/** The signature, and what gray rules match on. Over HTTP, Nacos takes a client's address from `X-Forwarded-For`. */
export function configHeaders(
  { settings: { gray } }: OpenApi,
  credentials: AccessCredentials,
  { namespace, group }: Pick<DocumentKey, 'namespace' | 'group'>,
): ApiRequest['headers'] {
  return {
    'X-Forwarded-For': gray?.clientIp,
    [TAG_NAME]: gray?.tag,
    ...configSignatureOf(credentials, namespace, group).headers,
  };
}

/** Both generations take the same form and headers for a publish. */
export async function sendWrite<T>(
  api: OpenApi,
  { credentials }: DocumentRequest,
  { casMd5, attributes, gray, ...fields }: DocumentWrite,
  send: (post: Omit<ApiRequest, 'path'>) => Promise<T>,
): Promise<T> {
  const { username } = credentials;
  // Nacos 1 takes the author from `username`, and later ones from `src_user`.
  const form = { ...fields, ...attributes, tag: gray?.tag, username, src_user: username ?? api.settings.appName };
  try {
    return await send({
      method: 'POST',
      form,
      headers: { casMd5, betaIps: gray?.betaIps?.join() },
      repeatable: !casMd5,
    });
  } catch (error) {
    throw explainIfTooLarge(error, encodeForm(form).length);
  }
}

export function confirm(isConfirmed: boolean): void {
  if (!isConfirmed) throw new NacosError('SERVER_ERROR', 'The server did not confirm the write.');
}

function documentOf({ dataId }: DocumentKey, { status, text, headers }: HttpReply): StoredDocument | undefined {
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
    encryptedDataKey: headers['encrypted-data-key'] || undefined,
    ...(variant && { variant }),
  };
}

/** Tomcat drops a form that is too large, and Nacos then fails as if no content had been sent. */
function explainIfTooLarge(error: unknown, bytes: number): unknown {
  if (bytes <= TOMCAT_FORM_BYTES || !hasCode(error, 'SERVER_ERROR', 'INVALID_ARGUMENT')) return error;
  return new NacosError(
    'LIMIT_EXCEEDED',
    `The server did not take a publish of ${bytes} bytes. Over HTTP its limit is 2 MiB, unless its setting ` +
      "server.tomcat.max-http-form-post-size is raised. With transport: 'grpc' the limit is 10 MiB.",
  );
}
