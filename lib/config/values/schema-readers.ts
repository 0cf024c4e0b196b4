import { compileSchema, type ConfigSchema } from '../schemas/config-schema.js';
import { type ReadCache, Reader } from './read-cache.js';

const MAX_SCHEMAS = 500;
const MAX_SIMILAR_SCHEMAS = 8;

/**
 * The reader of each schema that `read` was given. A route may build a new schema object for each call, so of many that
 * look alike only the first and the latest few are kept. They then cannot push out the schemas of other code.
 */
export class SchemaReaders {
  private readonly readers = new Map<ConfigSchema, Reader>();
  /** By the prefix of its first read, and the names and types that it asks for. */
  private readonly signatures = new Map<ConfigSchema, string>();

  constructor(private readonly cache: ReadCache) {}

  of(schema: ConfigSchema, prefix: string): Reader {
    return this.readers.get(schema) ?? this.add(schema, prefix);
  }

  private add(schema: ConfigSchema, prefix: string): Reader {
    const signature = `${prefix} ${compileSchema(schema).shape.summary()}`;
    const similar = [...this.signatures.keys()].filter((other) => this.signatures.get(other) === signature);
    if (similar.length >= MAX_SIMILAR_SCHEMAS) this.drop(similar[MAX_SIMILAR_SCHEMAS / 2]!);
    else if (this.readers.size >= MAX_SCHEMAS) this.drop([...this.readers.keys()][MAX_SCHEMAS / 2]!);

    const reader = new Reader((values, key) => values.read(key, schema), 'read');
    this.readers.set(schema, reader);
    this.signatures.set(schema, signature);
    return reader;
  }

  private drop(schema: ConfigSchema): void {
    this.cache.drop(this.readers.get(schema)!);
    this.readers.delete(schema);
    this.signatures.delete(schema);
  }
}
