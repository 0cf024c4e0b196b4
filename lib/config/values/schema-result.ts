import { isDeepStrictEqual } from 'node:util';
import { type KeyPath, relax } from './key-path.js';

type OutputFields = Record<string, unknown>;

/** Plain objects, lists and the instances of a config class have keys. A `Date` or a `URL` has none of its own. */
function asFields(value: unknown): OutputFields | undefined {
  return typeof value === 'object' && value !== null && !ArrayBuffer.isView(value)
    ? (value as OutputFields)
    : undefined;
}

/** What `config.schema` made of the values, with its conversions and defaults. */
export class SchemaResult {
  private readonly spellings = new Map<OutputFields, Map<string, string>>();

  constructor(private readonly output?: unknown) {}

  at(names: readonly string[]): unknown {
    let value = this.output;
    for (const name of names) {
      const fields = asFields(value);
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
      const [oldOutputFields, newOutputFields] = [asFields(oldValue), asFields(newValue)];
      // An instance that a transform made may refer to itself.
      if ((!oldOutputFields && !newOutputFields) || seen.has(newOutputFields ?? oldOutputFields)) return;
      seen.add(newOutputFields ?? oldOutputFields);
      for (const name of Object.keys({ ...oldOutputFields, ...newOutputFields })) {
        visit(oldOutputFields?.[name], newOutputFields?.[name], [...path, relax(name)]);
      }
      seen.delete(newOutputFields ?? oldOutputFields);
    };
    visit(before.output, this.output, []);
    return changed;
  }

  private spellingIn(fields: OutputFields, name: string): string | undefined {
    if (!this.spellings.has(fields)) {
      this.spellings.set(fields, new Map(Object.keys(fields).map((own) => [relax(own), own])));
    }
    return this.spellings.get(fields)!.get(relax(name));
  }
}
