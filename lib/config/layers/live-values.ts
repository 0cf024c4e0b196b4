import { isDeepStrictEqual } from 'node:util';
import { Subject } from 'rxjs';
import type { ConfigChange } from '../config.types.js';
import type { ConfigSchema } from '../schemas/config-schema.js';
import { type BindingSpec, missingKeyError, readBinding } from '../values/binding.js';
import { changesBetween } from '../values/changes.js';
import type { ConfigValues } from '../values/config-values.js';
import { AS_BOOLEAN, AS_DURATION, AS_NUMBER, AS_STRING, type Conversion } from '../values/conversions.js';
import { ReadCache, Reader } from '../values/read-cache.js';
import { StartReads } from './start-reads.js';

/** The current value of a bound key. */
export class BoundValue {
  /** One function for all instances of a class, so that V8 can inline it. */
  readonly read = (): unknown => this.value;

  /** They run when the value has changed, before the subscribers of any edit. */
  readonly listeners: (() => void)[] = [];

  constructor(public value: unknown) {}

  update(value: unknown): void {
    // An object that is equal stays the same object.
    if (isDeepStrictEqual(this.value, value)) return;
    this.value = value;
    for (const listener of this.listeners) listener();
  }
}

/** The values in use, and all that depends on them. They change together, in one synchronous step. */
export class LiveValues {
  readonly startReads = new StartReads();
  private readonly cache = new ReadCache();
  private readonly untyped = new Reader((values, key) => values.get(key));
  private readonly likeNumber = new Reader((values, key) => values.getAs(key, 'number', AS_NUMBER), 'get and a number');
  private readonly likeBoolean = new Reader(
    (values, key) => values.getAs(key, 'boolean', AS_BOOLEAN),
    'get and a boolean',
  );
  private readonly likeString = new Reader((values, key) => values.getAs(key, 'string', AS_STRING), 'get and a text');
  private readonly bindings = new Map<BindingSpec, BoundValue>();
  /** Fires after each edit, even if no value changed. */
  readonly replaced$ = new Subject<void>();
  readonly changes$ = new Subject<readonly ConfigChange[]>();
  readonly getString = this.createGetter('getString', AS_STRING);
  readonly getNumber = this.createGetter('getNumber', AS_NUMBER);
  readonly getBoolean = this.createGetter('getBoolean', AS_BOOLEAN);
  readonly getDuration = this.createGetter('getDuration', AS_DURATION);

  constructor(public values: ConfigValues) {}

  get(key: string, fallback?: unknown): unknown {
    if (typeof fallback === 'number') return this.lookUp(this.likeNumber, key, fallback);
    if (typeof fallback === 'boolean') return this.lookUp(this.likeBoolean, key, fallback);
    return this.lookUp(typeof fallback === 'string' ? this.likeString : this.untyped, key, fallback);
  }

  /** As `get`, for a caller that follows the edits by itself. */
  peek(key: string): unknown {
    return this.cache.read(this.untyped, this.values, key);
  }

  getOrThrow(key: string): unknown {
    const value = this.get(key);
    if (value === undefined) throw missingKeyError(key);
    return value;
  }

  read(prefix: string, schema: ConfigSchema): unknown {
    return this.lookUp(this.cache.readerOf(schema, prefix), prefix);
  }

  /** From now on, values that this key cannot be read from are refused. */
  bind(spec: BindingSpec): BoundValue {
    if (!this.bindings.has(spec)) {
      this.bindings.set(spec, new BoundValue(readBinding(this.values, spec)));
      if (!spec.renewsNoCopy) this.startReads.declare(spec.key);
    }
    return this.bindings.get(spec)!;
  }

  /** Gives the old values. It throws, with nothing changed, if a bound key or a typed read does not take the new ones. */
  swap(values: ConfigValues): ConfigValues {
    const before = this.values;
    const updates = [...this.bindings]
      .filter(([spec]) => values.mayDifferAt(spec.key, before))
      .map(([spec, binding]) => [binding, readBinding(values, spec)] as const);
    const updateCache = this.cache.prepare(before, values);
    this.values = values;
    updateCache();
    for (const [binding, value] of updates) binding.update(value);
    return before;
  }

  /** Tells the subscribers of a swap. */
  tell(before: ConfigValues): void {
    this.replaced$.next();
    const changes = this.changes$.observed ? changesBetween(before, this.values) : [];
    if (changes.length > 0) this.changes$.next(changes);
  }

  close(): void {
    this.replaced$.complete();
    this.changes$.complete();
  }

  private createGetter<T>(method: string, conversion: Conversion<T>): (key: string, fallback?: T) => T | undefined {
    const reader = new Reader((values, key) => values.convert(key, conversion), method);
    return (key, fallback) => this.lookUp(reader, key, fallback);
  }

  private lookUp<T>(reader: Reader<T>, key: string, fallback?: T): T | undefined {
    const found = this.cache.read(reader, this.values, key);
    const value = found === undefined ? fallback : found;
    if (this.startReads.isRecording) this.record(reader, key, value, fallback);
    return value;
  }

  /** Apart from `lookUp`, where its closure would slow every read. */
  private record<T>(reader: Reader<T>, key: string, value: unknown, fallback?: T): void {
    this.startReads.record(reader, { key, value, readAgain: () => this.lookUp(reader, key, fallback) });
  }
}
