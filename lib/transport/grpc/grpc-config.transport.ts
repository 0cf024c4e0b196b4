import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../../common/connection.js';
import { hasCode } from '../../common/nacos.error.js';
import { ABSENT_MD5, type DocumentKey, groupByNamespace, type StoredDocument } from '../protocol/document.js';
import { type DocumentVariant, grayNameOf } from '../protocol/gray.js';
import type { WireConfigKey } from '../protocol/messages.js';
import { normalizeNamespace, tenantOf } from '../protocol/names.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import { signConfig } from '../auth/signing.js';
import type { RequestRunner } from '../link/request-runner.js';
import { ConfigApiV1 } from '../open-api/config.api.js';
import { readBaseRow, readDetails } from '../open-api/document-details.js';
import type { OpenApi } from '../open-api/open-api.js';
import { isAtLeast, versionOf } from '../open-api/server-version.js';
import { documentInReply } from '../query-reply.js';
import {
  noGrayReleases,
  notPublished,
  publishErrorOf,
  retryWhileBeingWritten,
  unlessNoSuchVariant,
} from '../server-errors.js';
import { kindOf } from '../transport.error.js';
import {
  type ConfigTransport,
  type DocumentDetails,
  type DocumentWrite,
  KEYS_PER_LISTEN,
  type ListenEntry,
} from '../transport.js';
import type { GrpcSession, Push } from './grpc-session.js';

/** r-nacos names a connection `<node>_<ip>:<port>`; Nacos has `<millis>_<ip>_<port>`. Nothing else tells them apart. */
const R_NACOS_CONNECTION_ID = /^\d+_[^_]+:\d+$/;
const SKIP_SILENT_HTTP_MS = 60_000;

export class GrpcConfigTransport implements ConfigTransport {
  private readonly changed = new Subject<DocumentKey>();
  /** When the HTTP port last gave no answer. Asking again soon would delay each publish by a timeout. */
  private httpSilentAt = -Infinity;

  readonly changed$: Observable<DocumentKey> = this.changed.asObservable();

  constructor(
    private readonly runner: RequestRunner<GrpcSession>,
    private readonly overHttp: OpenApi,
  ) {}

  get connection(): Connection {
    return this.runner.link;
  }

  onPush(push: Push): void {
    if (push.type === 'ConfigChangeNotifyRequest') this.changed.next(keyOf(push.body));
  }

  async read(key: DocumentKey, tag?: string): Promise<StoredDocument | undefined> {
    const query = tag ? { ...wireKeyOf(key), tag } : wireKeyOf(key);
    const reply = await this.runner.call('config.read', async (session, credentials) => {
      if (tag && isRNacos(session)) throw noGrayReleases();
      return retryWhileBeingWritten(
        () => session.request('ConfigQueryRequest', query, this.headers(credentials, key)),
        session.ended,
      ).catch((error: unknown) => (hasCode(error, 'DOCUMENT_NOT_FOUND') ? undefined : Promise.reject(error)));
    });
    return reply && documentInReply(reply);
  }

  async readBase(key: DocumentKey): Promise<StoredDocument | undefined> {
    const stored = await this.read(key);
    if (!stored?.variant) return stored;
    return this.runner.call('config.describe', (session, credentials) =>
      readBaseRow(this.overHttp, session, credentials, key),
    );
  }

  /** Only the HTTP API tells the description. Where it cannot be used, a read still gives the type. */
  async describe(key: DocumentKey): Promise<DocumentDetails | undefined> {
    const details = await this.runner.call('config.describe', async (session, credentials) => {
      if (performance.now() - this.httpSilentAt < SKIP_SILENT_HTTP_MS) return null;
      return readDetails(this.overHttp, session, credentials, key).catch((error: unknown) => {
        if (kindOf(error) === 'timeout') this.httpSilentAt = performance.now();
        return null;
      });
    });
    return details === null ? this.read(key) : details;
  }

  async publish(
    key: DocumentKey,
    { content, type, casMd5, encryptedDataKey, attributes, gray }: DocumentWrite,
  ): Promise<void> {
    await this.runner.call(
      'config.publish',
      async (session, credentials) => {
        if (casMd5 && isRNacos(session)) throw notPublished('casMd5', 'It is r-nacos.');
        if (gray && isRNacos(session)) throw noGrayReleases();
        if (
          encryptedDataKey &&
          !session.abilities &&
          !isAtLeast(await versionOf(this.overHttp, session, credentials), 2, 1)
        ) {
          throw notPublished('encryptedDataKey', 'That needs Nacos 2.1 or later.');
        }
        const author = credentials.username ?? this.overHttp.settings.appName;
        const rule = { tag: gray?.tag, betaIps: gray?.betaIps?.join() };
        const additionMap = { ...attributes, ...rule, type, encryptedDataKey, src_user: author };
        const body = { ...wireKeyOf(key), content, casMd5, additionMap };
        return session
          .request('ConfigPublishRequest', body, this.headers(credentials, key))
          .catch((error: unknown) => Promise.reject(publishErrorOf(error, casMd5)));
      },
      // If the first try arrived, a second would report a conflict with our own write.
      { repeatable: !casMd5 },
    );
  }

  async remove(key: DocumentKey): Promise<void> {
    await this.runner.call('config.remove', (session, credentials) =>
      session.request('ConfigRemoveRequest', wireKeyOf(key), this.headers(credentials, key)),
    );
  }

  stopGray(key: DocumentKey, variant: DocumentVariant): Promise<void> {
    const stop = async (session: GrpcSession, credentials: AccessCredentials): Promise<void> => {
      // Only Nacos 3 has this ability. Before 2.5, gRPC cannot stop a beta.
      const isNacos3 = session.abilities?.fuzzyWatch;
      if (!isNacos3 && !isAtLeast(await versionOf(this.overHttp, session, credentials), 2, 5)) {
        return new ConfigApiV1(this.overHttp).stopGray({ session, credentials, key }, variant);
      }
      const body = { ...wireKeyOf(key), tag: grayNameOf(variant) };
      await session.request('ConfigRemoveRequest', body, this.headers(credentials, key));
    };
    return this.runner.call('config.stopGray', (session, credentials) =>
      stop(session, credentials).catch(unlessNoSuchVariant),
    );
  }

  async listen(entries: readonly ListenEntry[]): Promise<void> {
    let rejection: unknown;
    for (const batch of batchesOf(entries)) {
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
    for (const batch of batchesOf(keys.map((key) => ({ key, md5: ABSENT_MD5 })))) {
      if (this.runner.link.session) await this.sendListens(false, batch);
    }
  }

  private async sendListens(listen: boolean, batch: readonly ListenEntry[]): Promise<void> {
    // Written out, because a spread is slow and each poll does this for every document.
    const tenant = tenantOf(batch[0]!.key.namespace);
    const configListenContexts = batch.map(({ key, md5 }) => ({ dataId: key.dataId, group: key.group, tenant, md5 }));
    const { changedConfigs } = await this.runner.call('config.listen', (session, credentials) =>
      session.request('ConfigBatchListenRequest', { listen, configListenContexts }, this.headers(credentials)),
    );
    if (listen) for (const changed of changedConfigs ?? []) this.changed.next(keyOf(changed));
  }

  private headers({ accessToken, keys }: AccessCredentials, key?: DocumentKey): Record<string, string> {
    const { appName } = this.overHttp.settings;
    return {
      charset: 'UTF-8',
      exConfigInfo: 'true',
      ...(appName && { 'Client-AppName': appName }),
      ...(accessToken && { accessToken }),
      ...(keys && signConfig(keys, key ? tenantOf(key.namespace) : '', key?.group ?? '')),
    };
  }
}

function isRNacos({ abilities, connectionId }: GrpcSession): boolean {
  return !abilities && R_NACOS_CONNECTION_ID.test(connectionId);
}

/** The server checks the permission of a batch by its first entry, so a batch has one namespace. */
function* batchesOf(entries: readonly ListenEntry[]): Generator<ListenEntry[]> {
  for (const group of groupByNamespace(entries, ({ key }) => key).values()) {
    for (let start = 0; start < group.length; start += KEYS_PER_LISTEN)
      yield group.slice(start, start + KEYS_PER_LISTEN);
  }
}

function wireKeyOf({ dataId, group, namespace }: DocumentKey): WireConfigKey {
  return { dataId, group, tenant: tenantOf(namespace) };
}

function keyOf({ dataId, group, tenant }: WireConfigKey): DocumentKey {
  return { dataId, group, namespace: normalizeNamespace(tenant) };
}
