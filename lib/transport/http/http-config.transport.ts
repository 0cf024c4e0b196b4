import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../../common/connection.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { type DocumentKey, md5Of, type StoredDocument } from '../../protocol/document.js';
import { tenantOf } from '../../protocol/names.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import { signConfig } from '../auth/signing.js';
import type { RequestRunner } from '../link/request-runner.js';
import { readDetails } from '../open-api/document-details.js';
import { encodeForm, TOMCAT_FORM_BYTES } from '../open-api/form.js';
import type { HttpReply } from '../open-api/http-client.js';
import { beingWritten, casConflict, notPublished, pastWrites } from '../server-errors.js';
import {
  type ConfigTransport,
  type DocumentDetails,
  type DocumentWrite,
  KEYS_PER_LISTEN,
  type ListenEntry,
} from '../transport.js';
import type { HttpSession } from './http-session.js';
import { ListenerApi } from './listener.api.js';
import { LongPoll, type LongPollParts } from './long-poll.js';
import type { ApiRequest, OpenApi } from '../open-api/open-api.js';
import { isAtLeastNacos2 } from '../open-api/server-version.js';

const BEING_WRITTEN = 409;

export class HttpConfigTransport implements ConfigTransport {
  private readonly changed = new Subject<DocumentKey>();
  private readonly listensLost = new Subject<string>();
  private readonly pollParts: LongPollParts;
  private polls: LongPoll[] = [];

  readonly changed$: Observable<DocumentKey> = this.changed.asObservable();
  readonly listensLost$: Observable<string> = this.listensLost.asObservable();

  constructor(
    private readonly runner: RequestRunner<HttpSession>,
    private readonly api: OpenApi,
    problems: ProblemRegistry,
  ) {
    this.pollParts = {
      api: new ListenerApi(runner, api, problems),
      onChanged: (key) => this.changed.next(key),
      onStopped: (namespace) => this.listensLost.next(namespace),
    };
    runner.link.opened$.subscribe({
      next: () => this.polls.forEach((poll) => poll.restart()),
      complete: () => this.polls.forEach((poll) => poll.close()),
    });
    // A held poll is silent by design, so only another request can show that its connection may be dead.
    api.timeoutsOf(runner.link).subscribe(() => this.polls.forEach((poll) => poll.restart()));
  }

  get connection(): Connection {
    return this.runner.link;
  }

  read(key: DocumentKey): Promise<StoredDocument | undefined> {
    const accept = (reply: HttpReply): boolean => reply.status === BEING_WRITTEN || saysAbsent(reply);
    return this.runner.call('config.read', (session, credentials) =>
      pastWrites(
        async () => documentOf(key, await this.send(session, credentials, key, { method: 'GET', accept })),
        session.ended,
      ),
    );
  }

  async describe(key: DocumentKey): Promise<DocumentDetails | undefined> {
    const details = await this.runner.call('config.describe', (session, credentials) =>
      readDetails(this.api, session, credentials, key),
    );
    return details === null ? this.read(key) : details;
  }

  async publish(key: DocumentKey, { casMd5, attributes, ...fields }: DocumentWrite): Promise<void> {
    const repeatable = !casMd5;
    const write = async (session: HttpSession, credentials: AccessCredentials): Promise<void> => {
      if ((casMd5 || fields.encryptedDataKey) && !(await isAtLeastNacos2(3, this.api, session, credentials))) {
        throw notPublished(casMd5 ? 'casMd5' : 'encryptedDataKey', 'Over HTTP that needs Nacos 2.3 or later.');
      }
      const { username } = credentials;
      // Nacos 1 takes the author from `username`, and later ones from `src_user`.
      const form = { ...fields, ...attributes, username, src_user: username ?? this.api.settings.appName };
      // All that Nacos 3.0 says of a conflict.
      const accept = ({ status, text }: HttpReply): boolean => !!casMd5 && status === 500 && text === 'false';
      const reply = await this.send(session, credentials, key, {
        method: 'POST',
        form,
        headers: { casMd5 },
        repeatable,
        accept,
      }).catch((error: unknown) => Promise.reject(explainIfTooLarge(error, encodeForm(form).length)));
      if (accept(reply)) throw casConflict();
      confirm(reply);
    };
    await this.runner.call('config.publish', write, { repeatable });
  }

  async remove(key: DocumentKey): Promise<void> {
    confirm(
      await this.runner.call('config.remove', (session, credentials) =>
        this.send(session, credentials, key, { method: 'DELETE' }),
      ),
    );
  }

  async listen(entries: readonly ListenEntry[]): Promise<void> {
    const polls = new Set<LongPoll>();
    for (const entry of entries) {
      const poll = this.pollFor(entry.key);
      poll.set(entry);
      polls.add(poll);
    }
    await Promise.all([...polls].map((poll) => poll.confirm()));
  }

  unlisten(keys: readonly DocumentKey[]): Promise<void> {
    for (const key of keys) this.polls.find((poll) => poll.has(key))?.delete(key);
    this.polls = this.polls.filter((poll) => poll.size > 0);
    return Promise.resolve();
  }

  private pollFor(key: DocumentKey): LongPoll {
    let poll = this.polls.find((each) => each.has(key));
    poll ??= this.polls.find((each) => each.namespace === key.namespace && each.size < KEYS_PER_LISTEN);
    if (!poll) this.polls.push((poll = new LongPoll(key.namespace, this.pollParts)));
    return poll;
  }

  private send(
    session: HttpSession,
    credentials: AccessCredentials,
    { dataId, group, namespace }: DocumentKey,
    request: Omit<ApiRequest, 'path'>,
  ): Promise<HttpReply> {
    const tenant = tenantOf(namespace);
    return this.api.send(session, credentials, {
      ...request,
      path: '/v1/cs/configs',
      query: { dataId, group, tenant: tenant || undefined },
      headers: { ...request.headers, ...(credentials.keys && signConfig(credentials.keys, tenant, group)) },
    });
  }
}

/** A proxy, or a wrong context path, also answers 404. */
function saysAbsent({ status, text }: HttpReply): boolean {
  return status === 404 && text.includes('config data not exist');
}

function documentOf({ dataId }: DocumentKey, { status, text, headers }: HttpReply): StoredDocument | undefined {
  if (status === BEING_WRITTEN) throw beingWritten();
  if (status !== 200) return undefined;
  const md5 = headers['content-md5'];
  // A gateway's maintenance page comes with 200 too.
  if (!md5) throw new NacosError('SERVER_ERROR', 'The reply has no Content-MD5 header, so it is not from Nacos.');
  if (dataId.startsWith('cipher-') && md5 !== md5Of(text)) {
    const message = `The server decrypts ${dataId} before it sends it over HTTP. Read it with transport: 'grpc'.`;
    throw new NacosError('NOT_SUPPORTED', message);
  }
  return {
    content: text,
    md5,
    type: headers['config-type'],
    encryptedDataKey: headers['encrypted-data-key'] || undefined,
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

function confirm({ text }: HttpReply): void {
  if (text.trim() !== 'true') throw new NacosError('SERVER_ERROR', 'The server did not confirm the write.');
}
