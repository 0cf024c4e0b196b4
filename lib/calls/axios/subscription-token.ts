import { type Cancel, CanceledError, type CancelToken } from 'axios';

type Listener = (reason: Cancel) => void;

/** An axios `CancelToken` that makes its promise and its signal only when they are asked for. */
export class SubscriptionToken implements CancelToken {
  reason?: Cancel = undefined;
  private listeners: Listener[] = [];

  get promise(): Promise<Cancel> {
    return new Promise((resolve) => this.subscribe(resolve));
  }

  cancel(): void {
    const reason = (this.reason = new CanceledError());
    for (const listener of this.listeners.splice(0)) listener(reason);
  }

  throwIfRequested(): void {
    if (this.reason) throw this.reason;
  }

  subscribe(listener: Listener): void {
    if (this.reason) listener(this.reason);
    else this.listeners.push(listener);
  }

  unsubscribe(listener: Listener): void {
    this.listeners = this.listeners.filter((other) => other !== listener);
  }

  toAbortSignal(): AbortSignal {
    const controller = new AbortController();
    this.subscribe((reason) => controller.abort(reason));
    return controller.signal;
  }
}
