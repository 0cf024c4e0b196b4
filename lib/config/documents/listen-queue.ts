import type { Log } from '../../common/log.js';
import { hasCode, messageOf } from '../../common/nacos.error.js';
import type { DocumentKey } from '../../protocol/document.js';
import type { ConfigTransport } from '../../transport/transport.js';
import { RetryTimer } from './retry-timer.js';
import { md5OfVersion, type TrackedDocument } from './tracked-document.js';

/**
 * Tells the server which documents of one namespace we follow, and the MD5 that we hold of each. One request is in flight
 * at a time, which both batches them and keeps a listen from overtaking the unlisten before it. Each namespace has its
 * own queue, because the server refuses a whole batch for one namespace that the account may not read.
 */
export class ListenQueue {
  /** While it is, no push comes. */
  refused = false;
  private toListen = new Set<TrackedDocument>();
  private toUnlisten: DocumentKey[] = [];
  private readonly retry = new RetryTimer();
  private sending = false;
  private closed = false;

  constructor(
    private readonly namespace: string,
    private readonly transport: ConfigTransport,
    private readonly isTracked: (document: TrackedDocument) => boolean,
    private readonly log: Log,
  ) {}

  listen(document: TrackedDocument): void {
    this.toListen.add(document);
    this.wake();
  }

  unlisten(document: TrackedDocument): void {
    this.toListen.delete(document);
    this.toUnlisten.push(document.key);
    this.wake();
  }

  /** A new session is a reason to try at once. */
  resume(): void {
    this.retry.reset();
    this.wake();
  }

  close(): void {
    this.closed = true;
    this.retry.cancel();
  }

  private wake(): void {
    if (this.sending) return;
    this.sending = true;
    // Later, so that what is queued in one go is sent in one request.
    void Promise.resolve().then(() => this.send());
  }

  private async send(): Promise<void> {
    while (!this.closed && (this.toUnlisten.length > 0 || (this.toListen.size > 0 && !this.retry.pending))) {
      if (this.toUnlisten.length === 0) await this.sendListens();
      // A listen that outlives us costs only a push that we ignore.
      else await this.transport.unlisten(this.toUnlisten.splice(0)).catch(() => undefined);
    }
    this.sending = false;
  }

  private async sendListens(): Promise<void> {
    const batch = [...this.toListen];
    this.toListen = new Set();
    try {
      await this.transport.listen(batch.map(({ key, answer }) => ({ key, md5: md5OfVersion(answer)! })));
      this.refused = false;
      this.retry.reset();
    } catch (error) {
      if (this.closed || hasCode(error, 'CLOSED')) return;
      for (const document of batch) if (this.isTracked(document)) this.toListen.add(document);
      this.retry.schedule(() => this.wake());
      // The connection reports its own outages.
      if (this.refused || hasCode(error, 'UNAVAILABLE')) return;
      this.refused = true;
      this.log.warn(
        `Cannot listen to the documents of namespace ${this.namespace}, so until that works, edits arrive only with ` +
          `the polling job: ${messageOf(error)}`,
      );
    }
  }
}
