import type { Subscriber } from 'rxjs';
import type { NacosError } from '../../common/nacos.error.js';
import { DocumentView, type ViewServices } from './document-view.js';
import type { SavedCopies } from './saved-copies.js';
import type { DocumentVersion } from './tracked-document.js';

/** One subscription to `watchConfig`. It can fail only before its first value, and an outage is no failure. */
export class ContentWatcher extends DocumentView {
  private content?: string;

  constructor(
    services: ViewServices,
    copies: SavedCopies,
    private readonly subscriber: Subscriber<string | undefined>,
  ) {
    super(services, copies);
  }

  get role(): 'raw' {
    return 'raw';
  }

  override complete(): void {
    super.complete();
    this.subscriber.complete();
  }

  protected onVersion(version: DocumentVersion, content: string | undefined): void {
    const isNews = !this.accepted || content !== this.content;
    this.content = content;
    // The subscriber first: it should not wait for our bookkeeping.
    if (isNews) this.subscriber.next(content);
    this.accept(version);
  }

  protected onBadVersion(version: DocumentVersion, error: NacosError): void {
    if (this.accepted) this.reject(version, error, 'Its watchers keep the last content.');
    else this.subscriber.error(error);
  }

  protected onFailure(error: NacosError): void {
    if (!this.accepted && !error.retryable) this.subscriber.error(error);
  }
}
