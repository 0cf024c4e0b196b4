import { namesOf, relax } from '../../lib/config/values/key-path.js';
import { isPlainObject } from '../../lib/config/values/scalar.js';

interface TestValue {
  readonly key: string;
  /** The same for every spelling of the key. It ends in a separator, so a parent's is a prefix of its children's. */
  readonly path: string;
  readonly value: unknown;
}

/** The values that a test has set, as the text of one JSON document. */
export class TestValues {
  #entries: TestValue[] = [];

  /** Maps merge and lists are replaced whole, as between layers. `undefined` removes a key and all below it. */
  merge(values: object, parent = ''): void {
    for (const [name, value] of Object.entries(values)) {
      const key = parent === '' || name.startsWith('[') ? parent + name : `${parent}.${name}`;
      if (isPlainObject(value)) this.merge(value, key);
      else this.set(key, value);
    }
  }

  toText(): string {
    const values = Object.fromEntries(this.#entries.map(({ key, value }) => [key, value]));
    return JSON.stringify(values, (_key, value: unknown) => (lacksJsonForm(value) ? String(value) : value));
  }

  private set(key: string, value: unknown): void {
    const path = `${namesOf(key).map(relax).join('\n')}\n`;
    // A list stays when one of its items is set: the later entry is laid over it.
    const isReplaced = (entry: TestValue): boolean =>
      entry.path.startsWith(path) || (path.startsWith(entry.path) && !Array.isArray(entry.value));
    this.#entries = this.#entries.filter((entry) => !isReplaced(entry));
    if (value != null) this.#entries.push({ key, path, value });
  }
}

function lacksJsonForm(value: unknown): value is bigint | number {
  return typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value));
}
