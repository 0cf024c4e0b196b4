import type { Subscriber } from 'rxjs';
import { CoalescedTask } from '../../common/coalesced-task.js';
import type { NacosError } from '../../common/nacos.error.js';
import type { DocumentKey } from '../../transport/protocol/document.js';
import type { DocumentVariant } from '../../transport/protocol/gray.js';
import { type DocumentContext, WatchedDocument } from './watched-document.js';

type ContentSubscriber = Subscriber<string | undefined>;

/** The subscribers of `watchConfig` for one document. They can fail only before the first value, and never of an outage. */
export class ContentWatch {
  readonly document: WatchedDocument;
  /** Which variant the subscribers were last given. */
  variant?: DocumentVariant;
  /** Replaced on each change, because a subscriber may add or remove another while it is being called. */
  private subscribers: readonly ContentSubscriber[] = [];
  /** What the subscribers were last given: `null` before the first value. */
  private content: string | undefined | null = null;
  /** It exists only while it runs, to keep an idle watch small. */
  private task?: CoalescedTask;

  constructor(key: DocumentKey, context: DocumentContext) {
    this.document = new WatchedDocument(key, context, () => void this.update());
  }

  get isEmpty(): boolean {
    return this.subscribers.length === 0;
  }

  add(subscriber: ContentSubscriber): void {
    this.subscribers = this.subscribers.concat(subscriber);
    if (this.content !== null) subscriber.next(this.content);
  }

  remove(subscriber: ContentSubscriber): void {
    this.subscribers = this.subscribers.filter((other) => other !== subscriber);
  }

  complete(): void {
    for (const subscriber of this.subscribers) subscriber.complete();
  }

  /** Passes on the document's latest version. Versions that come and go while a filter runs are skipped. */
  private async update(): Promise<void> {
    await (this.task ??= new CoalescedTask(() => this.deliverLatest())).run();
    if (!this.task?.isRunning) this.task = undefined;
  }

  private async deliverLatest(): Promise<void> {
    const { document } = this;
    const version = await document.findLatest();
    const { failure } = document.lastRead;
    if (!version && !document.inUse && failure?.retryable === false && !this.task?.isOutdated) this.fail(failure);
    if (!version || !document.needsCheck(version)) return;
    try {
      const content = await document.readContent(version);
      this.variant = version.stored?.variant;
      this.emit(content);
      // After the subscribers, so that they do not wait for the snapshot to be encoded.
      document.accept(version);
    } catch (error) {
      if (document.inUse) document.reject(version, document.toSafeError(error));
      else this.fail(document.toSafeError(error));
    }
  }

  private emit(content: string | undefined): void {
    if (content === this.content) return;
    this.content = content;
    for (const subscriber of this.subscribers) subscriber.next(content);
  }

  private fail(error: NacosError): void {
    for (const subscriber of this.subscribers) subscriber.error(error);
  }
}
