import { isDeepStrictEqual } from 'node:util';
import { type Observable, Subject } from 'rxjs';
import type { ConfigChange } from '../config.types.js';
import type { ConfigSchema } from '../schemas/config-schema.js';
import { type BindingSpec, missingKeyError, readBinding } from '../values/binding.js';
import { changesBetween } from '../values/changes.js';
import type { ConfigValues } from '../values/config-values.js';
import { AS_BOOLEAN, AS_DURATION, AS_NUMBER, AS_STRING } from '../values/conversions.js';
import { pathOf } from '../values/key-path.js';
import { ReadCache, Reader } from '../values/read-cache.js';
import { SchemaReaders } from '../values/schema-readers.js';

/** The current value of a bound key. */
export class Binding {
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
  private readonly cache = new ReadCache();
  private readonly schemaReaders = new SchemaReaders(this.cache);
  private readonly untyped = new Reader((values, key) => values.get(key));
  private readonly required = new Reader(required, 'getOrThrow');
  private readonly likeNumber = new Reader((values, key) => values.getAs(key, 'number', AS_NUMBER), 'get and a number');
  private readonly likeBoolean = new Reader(
    (values, key) => values.getAs(key, 'boolean', AS_BOOLEAN),
    'get and a boolean',
  );
  private readonly strings = new Reader((values, key) => values.convert(key, AS_STRING), 'getString');
  private readonly numbers = new Reader((values, key) => values.convert(key, AS_NUMBER), 'getNumber');
  private readonly booleans = new Reader((values, key) => values.convert(key, AS_BOOLEAN), 'getBoolean');
  private readonly durations = new Reader((values, key) => values.convert(key, AS_DURATION), 'getDuration');
  private readonly bindings = new Map<BindingSpec, Binding>();
  private readonly replaced = new Subject<void>();
  private readonly changes = new Subject<readonly ConfigChange[]>();
  /** Fires after each `replace`, even if no value changed. */
  readonly replaced$: Observable<void> = this.replaced.asObservable();
  readonly changes$: Observable<readonly ConfigChange[]> = this.changes.asObservable();

  constructor(public values: ConfigValues) {}

  get(key: string, fallback?: unknown): unknown {
    const reader =
      typeof fallback === 'number' ? this.likeNumber : typeof fallback === 'boolean' ? this.likeBoolean : this.untyped;
    const value = this.cache.read(reader, this.values, key);
    return value === undefined ? fallback : value;
  }

  getOrThrow(key: string): unknown {
    return this.cache.read(this.required, this.values, key);
  }

  getString(key: string): string | undefined {
    return this.cache.read(this.strings, this.values, key);
  }

  getNumber(key: string): number | undefined {
    return this.cache.read(this.numbers, this.values, key);
  }

  getBoolean(key: string): boolean | undefined {
    return this.cache.read(this.booleans, this.values, key);
  }

  getDuration(key: string): number | undefined {
    return this.cache.read(this.durations, this.values, key);
  }

  read(prefix: string, schema: ConfigSchema): unknown {
    return this.cache.read(this.schemaReaders.of(schema, prefix), this.values, prefix);
  }

  /** From now on, values that this key cannot be read from are refused. */
  bind(spec: BindingSpec): Binding {
    if (!this.bindings.has(spec)) this.bindings.set(spec, new Binding(readBinding(this.values, spec)));
    return this.bindings.get(spec)!;
  }

  /** Throws, with nothing changed, if a bound key or an earlier typed read does not take the new values. */
  replace(values: ConfigValues, beforeEvents: () => void): void {
    const before = this.values;
    const difference = values.differenceFrom(before);
    const updates = [...this.bindings]
      .filter(([spec]) => difference.affects(pathOf(spec.key)))
      .map(([spec, binding]) => [binding, readBinding(values, spec)] as const);
    const updateCache = this.cache.prepare(values, difference);
    this.values = values;
    updateCache();
    for (const [binding, value] of updates) binding.update(value);
    beforeEvents();
    this.replaced.next();
    const changes = this.changes.observed ? changesBetween(before, values) : [];
    if (changes.length > 0) this.changes.next(changes);
  }

  close(): void {
    this.replaced.complete();
    this.changes.complete();
  }
}
