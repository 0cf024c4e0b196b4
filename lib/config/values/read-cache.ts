import { NacosError } from '../../common/nacos.error.js';
import type { ConfigValues } from './config-values.js';
import type { Difference } from './difference.js';
import { type KeyPath, pathOf } from './key-path.js';

/** Keys that are built from requests would otherwise fill the memory. */
const MAX_KEYS = 50_000;
const MAX_KEY_LENGTH = 1000;
const ABSENT = Symbol('absent');

/** One way to read keys, such as `getNumber` or one schema, and what it has given so far. */
export class Reader<T = unknown> {
  readonly results = new Map<string, unknown>();
  readonly paths = new Map<string, KeyPath>();

  constructor(
    readonly compute: (values: ConfigValues, key: string) => T,
    /** The method's name, if an edit must not make one of its earlier reads fail. */
    readonly guardedMethod?: string,
  ) {}

  forget(key: string): void {
    this.results.delete(key);
    this.paths.delete(key);
  }
}

/** Remembers reads: to answer them again at once, and to reject an edit that would make one of them fail. */
export class ReadCache {
  private readonly readers = new Set<Reader>();
  private size = 0;

  read<T>(reader: Reader<T>, values: ConfigValues, key: string): T {
    const result = reader.results.get(key);
    if (result === undefined) return this.remember(reader, key, reader.compute(values, key));
    return (result === ABSENT ? undefined : result) as T;
  }

  /** Throws if a guarded read fails on the new values. Otherwise the function that it gives moves the cache to them. */
  prepare(values: ConfigValues, difference: Difference): () => void {
    const updates: (() => void)[] = [];
    for (const reader of this.readers) {
      reader.paths.forEach((path, key) => {
        if (!difference.affects(path)) return;
        if (reader.guardedMethod === undefined) {
          updates.push(() => this.forget(reader, key));
        } else {
          const result = readAgain(reader, values, key);
          updates.push(() => reader.results.set(key, result === undefined ? ABSENT : result));
        }
      });
    }
    return () => updates.forEach((update) => update());
  }

  drop(reader: Reader): void {
    if (this.readers.delete(reader)) this.size -= reader.paths.size;
  }

  private remember<T>(reader: Reader<T>, key: string, result: T): T {
    if (key.length > MAX_KEY_LENGTH) return result;
    if (this.size >= MAX_KEYS) this.makeRoom();
    this.readers.add(reader);
    reader.results.set(key, result === undefined ? ABSENT : result);
    reader.paths.set(key, pathOf(key));
    this.size++;
    return result;
  }

  /** The oldest keys stay, because a read in a factory is made only once. A route that loses its key adds it again. */
  private makeRoom(): void {
    const largest = [...this.readers].reduce((one, other) => (other.paths.size > one.paths.size ? other : one));
    for (const key of [...largest.paths.keys()].slice(largest.paths.size / 2)) this.forget(largest, key);
  }

  private forget(reader: Reader, key: string): void {
    reader.forget(key);
    this.size--;
  }
}

function readAgain(reader: Reader, values: ConfigValues, key: string): unknown {
  try {
    return reader.compute(values, key);
  } catch (error) {
    if (!(error instanceof NacosError)) throw error;
    throw new NacosError(error.code, `${error.message} The app reads it with ${reader.guardedMethod}.`);
  }
}
