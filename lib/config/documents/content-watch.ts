import type { Observer } from 'rxjs';
import { CoalescedTask } from '../../common/coalesced-task.js';
import type { NacosError } from '../../common/nacos.error.js';
import type { DocumentSync } from './document-sync.js';
import { type DocumentContext, WatchedDocument } from './watched-document.js';

type ContentSubscriber = Observer<string | undefined>;

/** The subscribers of `watchConfig` for one document. They can fail only before the first value, and never of an outage. */
export class ContentWatch extends WatchedDocument<DocumentContext & { readonly sync: DocumentSync }> {
  /** Replaced on each change, because a subscriber may add or remove another while it is being called. */
  private subscribers: readonly ContentSubscriber[] = [];
  /** What the subscribers were last given: `null` before the first value. */
  private content: string | undefined | null = null;
  /** It exists only while it runs, to keep an idle watch small. */
  private task?: CoalescedTask;

  add(subscriber: ContentSubscriber): this {
    if (this.subscribers.length === 0) this.context.sync.add(this);
    this.subscribers = this.subscribers.concat(subscriber);
    if (this.content !== null) subscriber.next(this.content);
    return this;
  }

  unsubscribe(subscriber: ContentSubscriber): void {
    this.subscribers = this.subscribers.filter((other) => other !== subscriber);
    if (this.subscribers.length === 0) this.context.sync.remove(this);
  }

  complete(): void {
    for (const subscriber of this.subscribers) subscriber.complete();
  }

  /** Versions that come and go while a filter runs are skipped. */
  notify(): void {
    const task = (this.task ??= new CoalescedTask(() => this.deliverLatest()));
    void task.run().then(() => {
      if (!this.task?.isRunning) this.task = undefined;
    });
  }

  private async deliverLatest(): Promise<void> {
    const version = await this.findLatest();
    const { failure } = this.lastRead;
    if (!version && !this.inUse && failure?.retryable === false && !this.task?.isOutdated) this.fail(failure);
    if (!version || !this.needsCheck(version)) return;
    try {
      const content = version.stored ? await this.context.filters.afterRead(this.key, version.stored) : undefined;
      this.accept(version);
      if (content === this.content) return;
      this.content = content;
      for (const subscriber of this.subscribers) subscriber.next(content);
    } catch (error) {
      if (this.inUse) this.reject(version, this.toSafeError(error));
      else this.fail(this.toSafeError(error));
    }
  }

  private fail(error: NacosError): void {
    for (const subscriber of this.subscribers) subscriber.error(error);
  }
}
