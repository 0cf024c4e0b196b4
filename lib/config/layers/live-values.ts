import { isDeepStrictEqual } from 'node:util';
import { type Observable, Subject } from 'rxjs';
import type { ConfigChange } from '../config.types.js';
import type { ConfigSchema } from '../schemas/config-schema.js';
import { type BindingSpec, missingKeyError, readBinding } from '../values/binding.js';
import { changesBetween } from '../values/changes.js';
import type { ConfigValues } from '../values/config-values.js';
import { AS_BOOLEAN, AS_DURATION, AS_NUMBER, AS_STRING } from '../values/conversions.js';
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

function required(values: ConfigValues, key: string): unknown {
  const value = values.get(key);
  if (value === undefined) throw missingKeyError(key);
  return value;
}

/** The values in use, and all that depends on them. They change together, in one synchronous step. */
export class LiveValues {
  readonly startReads = new StartReads();
  private readonly cache = new ReadCache();
  private readonly untyped = new Reader((values, key) => values.get(key));
  private readonly required = new Reader(required);
  private readonly likeNumber = new Reader((values, key) => values.getAs(key, 'number', AS_NUMBER), 'get and a number');
  private readonly likeBoolean = new Reader(
    (values, key) => values.getAs(key, 'boolean', AS_BOOLEAN),
    'get and a boolean',
  );
  private readonly likeString = new Reader((values, key) => values.getAs(key, 'string', AS_STRING), 'get and a text');
  private readonly strings = new Reader((values, key) => values.convert(key, AS_STRING), 'getString');
  private readonly numbers = new Reader((values, key) => values.convert(key, AS_NUMBER), 'getNumber');
  private readonly booleans = new Reader((values, key) => values.convert(key, AS_BOOLEAN), 'getBoolean');
  private readonly durations = new Reader((values, key) => values.convert(key, AS_DURATION), 'getDuration');
  private readonly bindings = new Map<BindingSpec, BoundValue>();
  private readonly replaced = new Subject<void>();
  private readonly changes = new Subject<readonly ConfigChange[]>();
  /** Fires after each edit, even if no value changed. */
  readonly replaced$: Observable<void> = this.replaced.asObservable();
  readonly changes$: Observable<readonly ConfigChange[]> = this.changes.asObservable();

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
    return this.lookUp(this.required, key);
  }

  getString(key: string, fallback?: string): string | undefined {
    return this.lookUp(this.strings, key, fallback);
  }

  getNumber(key: string, fallback?: number): number | undefined {
    return this.lookUp(this.numbers, key, fallback);
  }

  getBoolean(key: string, fallback?: boolean): boolean | undefined {
    return this.lookUp(this.booleans, key, fallback);
  }

  getDuration(key: string, fallbackMs?: number): number | undefined {
    return this.lookUp(this.durations, key, fallbackMs);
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
    this.replaced.next();
    const changes = this.changes.observed ? changesBetween(before, this.values) : [];
    if (changes.length > 0) this.changes.next(changes);
  }

  close(): void {
    this.replaced.complete();
    this.changes.complete();
  }

  private lookUp<T>(reader: Reader<T>, key: string, fallback?: T): T | undefined {
    if (this.startReads.isRecording) return this.lookUpAndRecord(reader, key, fallback);
    const value = this.cache.read(reader, this.values, key);
    return value === undefined ? fallback : value;
  }

  private lookUpAndRecord<T>(reader: Reader<T>, key: string, fallback?: T): T | undefined {
    const found = this.cache.read(reader, this.values, key);
    const value = found === undefined ? fallback : found;
    this.startReads.record(reader, { key, value, readAgain: () => this.lookUp(reader, key, fallback) });
    return value;
  }
}
