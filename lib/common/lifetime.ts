import { setMaxListeners } from 'node:events';

/** Owns what one module instance opened, and releases it all, last opened first. */
export class Lifetime {
  private readonly controller = new AbortController();
  private readonly closers: (() => unknown)[] = [];
  private closing?: Promise<void>;

  constructor() {
    setMaxListeners(0, this.controller.signal);
  }

  /** Aborts when closing begins. */
  get signal(): AbortSignal {
    return this.controller.signal;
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
      await this.close();
      throw error;
    }
  }

  close(): Promise<void> {
    return (this.closing ??= this.closeAll());
  }

  private async closeAll(): Promise<void> {
    this.controller.abort();
    for (const close of this.closers.splice(0).reverse()) await close();
  }
}
