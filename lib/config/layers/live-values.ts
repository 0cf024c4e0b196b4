import { isDeepStrictEqual } from 'node:util';
import { type Observable, Subject } from 'rxjs';
import type { ConfigChange } from '../config.types.js';
import { type BindingSpec, readBinding } from '../values/binding.js';
import { changesBetween } from '../values/changes.js';
import type { ConfigValues } from '../values/config-values.js';
import type { Conversion } from '../values/conversions.js';

/** The current value of a bound key. */
export class Binding {
  /** One function for all instances of a class, so that V8 can inline it. */
  readonly read = (): unknown => this.value;

  /** Run when the value has changed, before anyone else hears of the edit. */
  readonly mirrors: (() => void)[] = [];

  constructor(public value: unknown) {}

  update(value: unknown): void {
    // An object that is equal stays the same object.
    if (isDeepStrictEqual(this.value, value)) return;
    this.value = value;
    for (const mirror of this.mirrors) mirror();
  }
}

/** Keys that are built from requests would otherwise fill the memory. */
const MAX_CACHED_KEYS = 100_000;
const ABSENT = Symbol('absent');

/** The values in use, and all that depends on them. They change together, in one synchronous step. */
export class LiveValues {
  private readonly cache = new Map<string, unknown>();
  private readonly converted = new Map<Conversion, Map<string, unknown>>();
  private readonly bindings = new Map<BindingSpec, Binding>();
  private readonly steps = new Subject<void>();
  private readonly changes = new Subject<readonly ConfigChange[]>();
  /** Fires after each step, whether or not a value changed. */
  readonly stepped$: Observable<void> = this.steps.asObservable();
  readonly changes$: Observable<readonly ConfigChange[]> = this.changes.asObservable();

  constructor(public values: ConfigValues) {}

  get(key: string, fallback?: unknown): unknown {
    const value = this.cache.get(key) ?? remember(this.cache, key, this.values.get(key));
    return value === ABSENT ? fallback : value;
  }

  convert<T>(key: string, conversion: Conversion<T>): T | undefined {
    let cache = this.converted.get(conversion);
    if (!cache) this.converted.set(conversion, (cache = new Map()));
    const value = cache.get(key) ?? remember(cache, key, this.values.convert(key, conversion));
    return value === ABSENT ? undefined : (value as T);
  }

  /** From now on, values that this key cannot be read from are refused. */
  bind(spec: BindingSpec): Binding {
    if (!this.bindings.has(spec)) this.bindings.set(spec, new Binding(readBinding(this.values, spec)));
    return this.bindings.get(spec)!;
  }

  /** Throws, with nothing changed, if a bound key does not take the new values. */
  replace(values: ConfigValues, beforeEvents: () => void): void {
    const updates = [...this.bindings].map(([spec, binding]) => [binding, readBinding(values, spec)] as const);
    const before = this.values;
    this.values = values;
    this.cache.clear();
    this.converted.clear();
    for (const [binding, value] of updates) binding.update(value);
    beforeEvents();
    this.steps.next();
    const changes = this.changes.observed ? changesBetween(before, values) : [];
    if (changes.length > 0) this.changes.next(changes);
  }

  close(): void {
    this.steps.complete();
    this.changes.complete();
  }
}

function remember(cache: Map<string, unknown>, key: string, value: unknown): unknown {
  if (cache.size >= MAX_CACHED_KEYS) cache.clear();
  return cache.set(key, value === undefined ? ABSENT : value).get(key);
}
