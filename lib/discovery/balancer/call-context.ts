import { AsyncLocalStorage } from 'node:async_hooks';
import type { LaneOptions } from './call.options.js';
import { NO_LANE } from './candidates.js';

/** With lower-case names. */
export type CarriedHeaders = Readonly<Record<string, string>>;

const NO_HEADERS: CarriedHeaders = Object.freeze({});

/** The lane and the propagated headers of the request that is being served. Calls by name read it by themselves. */
export class CallContext {
  /** It costs nothing until its first `run`. */
  private readonly storage = new AsyncLocalStorage<CarriedHeaders>();
  private readonly names: readonly string[];
  private isClosed = false;
  /** @internal */
  readonly laneHeader?: string;

  /** @internal */
  constructor(propagate: readonly string[], lanes?: LaneOptions) {
    this.laneHeader = lanes?.header;
    this.names = lanes ? [...propagate, lanes.header] : propagate;
  }

  /** @internal */
  get isInUse(): boolean {
    return this.names.length > 0 && !this.isClosed;
  }

  /** The headers that a call made now would carry. Add them to a message that you send in another way. */
  get headers(): CarriedHeaders {
    return this.storage.getStore() ?? NO_HEADERS;
  }

  /** The lane that a call made now would take. */
  get lane(): string | undefined {
    return (this.laneHeader && this.headers[this.laneHeader]?.trim()) || undefined;
  }

  /** Runs `work` as if a request with these headers were being served. For queue consumers, jobs and tests. */
  run<T>(headers: Readonly<Record<string, unknown>>, work: () => T): T {
    return this.isInUse ? this.storage.run(this.select(headers), work) : work();
  }

  /** @internal */
  readLane(headers: Readonly<Record<string, unknown>>): string {
    return this.laneHeader === undefined ? NO_LANE : (this.select(headers)[this.laneHeader]?.trim() ?? NO_LANE);
  }

  /** @internal Before Node 24, a storage slows every `await` of the process until it is disabled. */
  close(): void {
    this.isClosed = true;
    this.storage.disable();
  }

  private select(headers: Readonly<Record<string, unknown>>): CarriedHeaders {
    const selected: Record<string, string> = {};
    for (const given in headers) {
      const name = given.toLowerCase();
      const value = headers[given] as string | string[] | undefined;
      if (value != null && this.names.includes(name)) selected[name] = String(value);
    }
    return Object.freeze(selected);
  }
}
