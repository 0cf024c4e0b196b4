import { NacosError } from '../../common/nacos.error.js';
import { compileSchema, type ConfigSchema } from '../schemas/config-schema.js';
import type { ConfigValues } from './config-values.js';

/** Keys that are built from requests would otherwise fill the memory. */
const MAX_KEYS = 50_000;
const MAX_KEY_LENGTH = 1000;
const MAX_SCHEMAS = 500;
const MAX_SIMILAR_SCHEMAS = 8;
const ABSENT = Symbol('absent');

/** One way to read keys, such as `getNumber` or one schema, and what it has given so far. */
export class Reader<T = unknown> {
  readonly results = new Map<string, unknown>();

  constructor(
    readonly compute: (values: ConfigValues, key: string) => T,
    /** The name of the method, if it reads a type. An edit must then leave the values that it found fit for it. */
    readonly typedMethod?: string,
  ) {}
}

/** Remembers reads: to answer them again at once, and to reject an edit after which a value would not fit its type. */
export class ReadCache {
  private readonly readers = new Set<Reader>();
  private readonly bySchema = new Map<ConfigSchema, { readonly reader: Reader; readonly signature: string }>();
  private size = 0;

  read<T>(reader: Reader<T>, values: ConfigValues, key: string): T {
    const result = reader.results.get(key);
    if (result === undefined) return this.remember(reader, values, key);
    return (result === ABSENT ? undefined : result) as T;
  }

  /** Throws if a value that was found does not fit in the new values. Otherwise the function that it gives moves the cache to them. */
  prepare(before: ConfigValues, after: ConfigValues): () => void {
    const updates: (() => void)[] = [];
    for (const reader of this.readers) {
      reader.results.forEach((earlier, key) => {
        if (earlier !== ABSENT && !after.mayDifferAt(key, before)) return;
        // No read keeps a key from being removed.
        if (earlier !== ABSENT && reader.typedMethod && hasValue(before, key) && hasValue(after, key)) {
          const result = readAgain(reader, after, key);
          updates.push(() => reader.results.set(key, result === undefined ? ABSENT : result));
        } else updates.push(() => this.forget(reader, key));
      });
    }
    return () => updates.forEach((update) => update());
  }

  readerOf(schema: ConfigSchema, prefix: string): Reader {
    return this.bySchema.get(schema)?.reader ?? this.addSchema(schema, prefix);
  }

  /**
   * A route may build a new schema object for each call, so of many that ask for the same names and types at one prefix,
   * only the first and the latest few are kept. They then cannot push out the schemas of other code.
   */
  private addSchema(schema: ConfigSchema, prefix: string): Reader {
    const signature = `${prefix} ${compileSchema(schema).shape.summary()}`;
    const all = [...this.bySchema.keys()];
    const similar = all.filter((other) => this.bySchema.get(other)!.signature === signature);
    if (similar.length >= MAX_SIMILAR_SCHEMAS) this.dropSchema(similar[MAX_SIMILAR_SCHEMAS / 2]!);
    else if (all.length >= MAX_SCHEMAS) this.dropSchema(all[MAX_SCHEMAS / 2]!);
    const reader = new Reader((values, key) => values.read(key, schema), 'read');
    this.bySchema.set(schema, { reader, signature });
    return reader;
  }

  private dropSchema(schema: ConfigSchema): void {
    const { reader } = this.bySchema.get(schema)!;
    this.bySchema.delete(schema);
    if (this.readers.delete(reader)) this.size -= reader.results.size;
  }

  private remember<T>(reader: Reader<T>, values: ConfigValues, key: string): T {
    const result = reader.compute(values, key);
    if (key.length > MAX_KEY_LENGTH) return result;
    if (this.size >= MAX_KEYS) this.makeRoom();
    this.readers.add(reader);
    reader.results.set(key, result === undefined ? ABSENT : result);
    this.size++;
    return result;
  }

  /** The oldest keys stay, because a read in a factory is made only once. A route that loses its key adds it again. */
  private makeRoom(): void {
    const largest = [...this.readers].reduce((one, other) => (other.results.size > one.results.size ? other : one));
    for (const key of [...largest.results.keys()].slice(largest.results.size / 2)) this.forget(largest, key);
  }

  private forget(reader: Reader, key: string): void {
    reader.results.delete(key);
    this.size--;
  }
}

/** What is left of `db:` when the lines below it are removed is no value. */
function hasValue(values: ConfigValues, key: string): boolean {
  const node = values.find(key);
  return Boolean(node?.hasChildren || node?.scalar?.text);
}

function readAgain(reader: Reader, values: ConfigValues, key: string): unknown {
  try {
    return reader.compute(values, key);
  } catch (error) {
    if (!(error instanceof NacosError)) throw error;
    throw new NacosError(error.code, `${error.message} The app reads it with ${reader.typedMethod}.`);
  }
}
