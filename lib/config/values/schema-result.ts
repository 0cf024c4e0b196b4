import { isDeepStrictEqual } from 'node:util';
import { type KeyPath, relax } from './key-path.js';

type Fields = Record<string, unknown>;

/** Plain objects, lists and the instances of a config class have keys. A `Date` or a `URL` has none of its own. */
function fieldsOf(value: unknown): Fields | undefined {
  return typeof value === 'object' && value !== null && !ArrayBuffer.isView(value) ? (value as Fields) : undefined;
}

/** What `config.schema` made of the values, with its conversions and defaults. */
export class SchemaResult {
  private readonly spellings = new Map<Fields, Map<string, string>>();

  constructor(private readonly output?: unknown) {}

  at(names: readonly string[]): unknown {
    let value = this.output;
    for (const name of names) {
      const fields = fieldsOf(value);
      if (!fields) return undefined;
      const own = Object.prototype.propertyIsEnumerable.call(fields, name) ? name : this.spellingIn(fields, name);
      value = own === undefined ? undefined : fields[own];
    }
    return value;
  }

  /** A transform can make one key depend on another, so the outputs can differ where the documents do not. */
  changedSince(before: SchemaResult): KeyPath[] {
    const changed: KeyPath[] = [];
    const seen = new Set<unknown>();
    const visit = (oldValue: unknown, newValue: unknown, path: KeyPath): void => {
      if (isDeepStrictEqual(oldValue, newValue)) return;
      changed.push(path);
      const [oldFields, newFields] = [fieldsOf(oldValue), fieldsOf(newValue)];
      // An instance that a transform made may refer to itself.
      if ((!oldFields && !newFields) || seen.has(newFields ?? oldFields)) return;
      seen.add(newFields ?? oldFields);
      for (const name of Object.keys({ ...oldFields, ...newFields })) {
        visit(oldFields?.[name], newFields?.[name], [...path, relax(name)]);
      }
      seen.delete(newFields ?? oldFields);
    };
    visit(before.output, this.output, []);
    return changed;
  }

  private spellingIn(fields: Fields, name: string): string | undefined {
    if (!this.spellings.has(fields)) {
      this.spellings.set(fields, new Map(Object.keys(fields).map((own) => [relax(own), own])));
    }
    return this.spellings.get(fields)!.get(relax(name));
  }
}
