import { setMaxListeners } from 'node:events';

/** Owns what one module instance opened, and releases it all, last opened first. */
export class Lifetime {
  private readonly controller = new AbortController();
  private readonly closers: (() => unknown)[] = [];
  private closing?: Promise<void>;
  /** Aborts when closing begins. */
  readonly signal: AbortSignal = this.controller.signal;

  constructor() {
    setMaxListeners(0, this.signal);
  }

  own<T extends { close(): unknown }>(resource: T): T {
    if (this.signal.aborted) resource.close();
    else this.closers.push(() => resource.close());
    return resource;
  }

  /** Runs a start-up step. After a failed start Nest calls no hook, so a failure closes everything here. */
  async guard<T>(start: () => T | Promise<T>): Promise<T> {
    try {
      return await start();
    } catch (error) {
      // The cause of the failed start matters more than a fault in closing.
      await this.close().catch(() => undefined);
      throw error;
    }
  }

  /** Closes every resource, even after one has thrown, and then rejects with the first error. */
  close(): Promise<void> {
    return (this.closing ??= this.closeAll());
  }

  private async closeAll(): Promise<void> {
    this.controller.abort();
    const errors: unknown[] = [];
    for (const close of this.closers.splice(0).reverse()) {
      try {
        await close();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors[0];
  }
}
