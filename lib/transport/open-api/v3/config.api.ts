import { NacosError } from '../../../common/nacos.error.js';
import { pause } from '../../../common/waiting.js';
import { documentId, type StoredDocument } from '../../protocol/document.js';
import type { DocumentVariant } from '../../protocol/gray.js';
import { documentInReply } from '../../query-reply.js';
import type { DocumentWrite } from '../../transport.js';
import {
  type ConfigApi,
  configHeaders,
  confirm,
  type DocumentRequest,
  sendWrite,
  stopGrayOnV3,
} from '../config.api.js';
import { dataIn, V3_NOT_FOUND } from '../envelope.js';
import type { HttpReply } from '../http-client.js';
import type { ApiRequest, OpenApi } from '../open-api.js';
import { v3ParamsOf } from '../request-parts.js';

const CONFIRM_ABSENCE_PAUSES_MS = [50, 200];
const MAX_REMEMBERED_ABSENCES = 50_000;

/** The client API of Nacos 3 can only read. Writes go to its admin API, which an account with write permission may use. */
export class ConfigApiV3 implements ConfigApi {
  /** The documents whose last read found nothing, by `documentId`. */
  private readonly absent = new Set<string>();

  constructor(private readonly api: OpenApi) {}

  /** This API also says "not found" when a read meets a write. So a new absence counts only if it lasts. */
  async read(request: DocumentRequest, tag?: string): Promise<StoredDocument | undefined> {
    if (tag)
      throw new NacosError('NOT_SUPPORTED', "The v3 HTTP API cannot read a tagged variant. Use transport: 'grpc'.");
    const id = documentId(request.key);
    let stored = await this.readOnce(request);
    for (const pauseMs of this.absent.has(id) ? [] : CONFIRM_ABSENCE_PAUSES_MS) {
      if (stored) break;
      await pause(pauseMs, request.session.ended);
      stored = await this.readOnce(request);
    }
    if (this.absent.size >= MAX_REMEMBERED_ABSENCES) this.absent.clear();
    if (stored) this.absent.delete(id);
    else this.absent.add(id);
    return stored;
  }

  async publish(request: DocumentRequest, write: DocumentWrite): Promise<void> {
    await sendWrite(this.api, request, write, (post) => this.write(request, post));
  }

  remove(request: DocumentRequest): Promise<void> {
    return this.write(request, { method: 'DELETE' });
  }

  stopGray(request: DocumentRequest, variant: DocumentVariant): Promise<void> {
    return stopGrayOnV3(this.api, request, variant);
  }

  private async readOnce(request: DocumentRequest): Promise<StoredDocument | undefined> {
    const data = dataIn(await this.send(request, { method: 'GET', path: '/v3/client/cs/config' }), V3_NOT_FOUND);
    return data === undefined ? undefined : documentInReply(data ?? {});
  }

  private async write(request: DocumentRequest, rest: Omit<ApiRequest, 'path'>): Promise<void> {
    confirm(dataIn(await this.send(request, { ...rest, path: '/v3/admin/cs/config' })) === true);
  }

  private send({ session, credentials, key }: DocumentRequest, request: ApiRequest): Promise<HttpReply> {
    return this.api.send(session, credentials, {
      ...request,
      query: { ...v3ParamsOf(key), ...request.query },
      headers: { ...request.headers, ...configHeaders(this.api, credentials, key) },
    });
  }
}
