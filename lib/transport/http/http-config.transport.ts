import { Subject } from 'rxjs';
import { buildBaseUrl } from '../connection.settings.js';
import type { Link } from '../link/link.js';
import type { Session } from '../link/session.js';
import { NetworkConfigTransport } from '../network.transport.js';
import { ConfigApi } from '../open-api/config.api.js';
import type { DocumentKey } from '../protocol/document.js';
import { TransportError } from '../transport.error.js';
import { type ConfigTransport, KEYS_PER_LISTEN, type ListenEntry } from '../transport.js';
import { ListenerApi, LongPoll } from './long-poll.js';

const POLLS_ON_V3 =
  "This server has only the v3 HTTP API, so documents are polled. With transport: 'grpc' they are pushed.";
const TAG_IGNORED =
  'This server has only the v3 HTTP API, which ignores tags, so the app gets no variant for its tag. ' +
  "Use transport: 'grpc', or a beta.";

export class HttpConfigTransport extends NetworkConfigTransport<Session> implements ConfigTransport {
  readonly listensLost$ = new Subject<string>();
  private readonly listener = new ListenerApi(this.connection);
  private polls: LongPoll[] = [];
  private wasOnV3 = false;

  constructor(connection: Link<Session>) {
    super(connection, new ConfigApi());
    connection.opened$.subscribe({
      next: () => this.onSessionOpened(),
      complete: () => this.polls.forEach((poll) => poll.close()),
    });
    // A held poll is silent by design, so only another request can show that its connection may be dead.
    connection.parts.http.timeouts$.subscribe((url) => {
      const { session } = connection;
      const isOurNode = session && url.startsWith(`${buildBaseUrl(session.server, connection.parts.settings)}/`);
      if (isOurNode) this.polls.forEach((poll) => poll.restart());
    });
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

  async unlisten(keys: readonly DocumentKey[]): Promise<void> {
    for (const key of keys) this.polls.find((poll) => poll.has(key))?.delete(key);
    this.polls = this.polls.filter((poll) => poll.size > 0);
  }

  private pollFor(key: DocumentKey): LongPoll {
    let poll = this.polls.find((each) => each.has(key));
    poll ??= this.polls.find((each) => each.namespace === key.namespace && each.size < KEYS_PER_LISTEN);
    if (!poll) this.polls.push((poll = new LongPoll(key.namespace, this.listener, this)));
    return poll;
  }

  private get isOnV3(): boolean {
    return this.connection.session?.facts.clientApi === 'v3';
  }

  private onSessionOpened(): void {
    const { settings, context } = this.connection.parts;
    if (this.isOnV3 && !this.wasOnV3) context.log.log(POLLS_ON_V3);
    this.wasOnV3 = this.isOnV3;
    if (!this.isOnV3) return this.polls.forEach((poll) => poll.restart());
    // Their owner listens again on each new session, and so learns that it must poll.
    for (const poll of this.polls.splice(0)) poll.close();
    if (settings.gray?.tag) context.problems.warnOnce(TAG_IGNORED);
  }
}
