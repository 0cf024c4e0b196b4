import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../../common/connection.js';
import type { ProblemRegistry } from '../../common/problems.js';
import type { DocumentKey, StoredDocument } from '../protocol/document.js';
import type { DocumentVariant } from '../protocol/gray.js';
import type { RequestRunner } from '../link/request-runner.js';
import { readBaseRow, readDetails } from '../open-api/document-details.js';
import type { OpenApi } from '../open-api/open-api.js';
import { publishErrorOf, unlessNoSuchVariant } from '../server-errors.js';
import { TransportError } from '../transport.error.js';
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

const TAG_IGNORED =
  'This server has only the v3 HTTP API, which ignores tags, so the app gets no variant for its tag. ' +
  "Use transport: 'grpc', or a beta.";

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
    private readonly problems: ProblemRegistry,
  ) {
    this.pollParts = {
      api: new ListenerApi(runner, api, problems),
      onChanged: (key) => this.changed.next(key),
      onStopped: (namespace) => this.listensLost.next(namespace),
    };
    runner.link.opened$.subscribe({
      next: () => this.onSessionOpened(),
      complete: () => this.polls.forEach((poll) => poll.close()),
    });
    // A held poll is silent by design, so only another request can show that its connection may be dead.
    api.timeoutsOf(runner.link).subscribe(() => this.polls.forEach((poll) => poll.restart()));
  }

  get connection(): Connection {
    return this.runner.link;
  }

  read(key: DocumentKey, tag?: string): Promise<StoredDocument | undefined> {
    return this.runner.call('config.read', (session, credentials) =>
      session.configApi.read({ session, credentials, key }, tag),
    );
  }

  async readBase(key: DocumentKey): Promise<StoredDocument | undefined> {
    const stored = await this.read(key);
    if (!stored?.variant) return stored;
    return this.runner.call('config.describe', (session, credentials) =>
      readBaseRow(this.api, session, credentials, key),
    );
  }

  async describe(key: DocumentKey): Promise<DocumentDetails | undefined> {
    const details = await this.runner.call('config.describe', (session, credentials) =>
      readDetails(this.api, session, credentials, key),
    );
    return details === null ? this.read(key) : details;
  }

  publish(key: DocumentKey, write: DocumentWrite): Promise<void> {
    return this.runner.call(
      'config.publish',
      (session, credentials) =>
        session.configApi
          .publish({ session, credentials, key }, write)
          .catch((error: unknown) => Promise.reject(publishErrorOf(error, write.casMd5))),
      { repeatable: !write.casMd5 },
    );
  }

  remove(key: DocumentKey): Promise<void> {
    return this.runner.call('config.remove', (session, credentials) =>
      session.configApi.remove({ session, credentials, key }),
    );
  }

  stopGray(key: DocumentKey, variant: DocumentVariant): Promise<void> {
    return this.runner.call('config.stopGray', (session, credentials) =>
      session.configApi.stopGray({ session, credentials, key }, variant).catch(unlessNoSuchVariant),
    );
  }

  async listen(entries: readonly ListenEntry[]): Promise<void> {
    if (this.isOnV3) throw new TransportError('NOT_SUPPORTED', 'The v3 HTTP API has no listens.', 'polls-only');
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

  private get isOnV3(): boolean {
    return this.runner.link.session?.generation === 'v3';
  }

  private onSessionOpened(): void {
    if (!this.isOnV3) return this.polls.forEach((poll) => poll.restart());
    // Their owner listens again on each new session, and so learns that it must poll.
    for (const poll of this.polls.splice(0)) poll.close();
    if (this.api.settings.gray?.tag) this.problems.warnOnce(TAG_IGNORED);
  }
}
