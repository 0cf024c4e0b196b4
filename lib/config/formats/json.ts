import { limitError, MAX_DEPTH, MAX_KEYS } from '../limits.js';
import { exactNumber, Scalar } from '../values/scalar.js';
import type { Cursor, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError, WHOLE_DOCUMENT_KEY } from './syntax-error.js';
import { DIFFERS_IN_SPRING, survivesJava } from './yaml-scalars.js';

// `JSON.parse` rounds long ids, forgets how a number was typed and refuses the comments that Spring allows. The
// libraries that do better cannot be bundled into one file, or stopped at a limit.

type Json = Scalar | null | Json[] | Map<string, Json>;

const GAP = /\s+|\/\/.*|\/\*[^]*?\*\//y;
const LITERAL = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
/** No escape and no control character. */
const SIMPLE_STRING = /"[ !#-[\]-\uffff]*"/y;
const NULL_ITEM = new Scalar('', null);

export function parse(text: string, builder: TreeBuilder): void {
  const add = (place: Cursor, value: Json): void => {
    if (value === null || value instanceof Scalar) return builder.setScalar(place, value ?? NULL_ITEM);
    builder.childrenOf(place, Array.isArray(value));
    if (Array.isArray(value)) return value.forEach((item, index) => add(builder.item(place, index), item));
    for (const [key, item] of value) {
      if (item === null) continue;
      add(builder.descend(place, key), item);
      // Spring also reads `limit.value` as `limit`.
      if (item instanceof Scalar && key.toLowerCase() === 'value' && place.depth > 0) {
        builder.setScalar(place, new Scalar(item.text, item.value, { yieldsToChildren: true }));
      }
    }
  };
  const document = new JsonReader(text, builder.subject).readDocument();
  if (document instanceof Scalar) {
    throw syntaxError(
      builder.subject,
      text,
      text.search(/\S/),
      'it is one value with no keys. Put the keys inside { }',
    );
  }
  add(builder.startPart(), document instanceof Map ? document : new Map([[WHOLE_DOCUMENT_KEY, document]]));
}

class JsonReader {
  private offset = 0;
  private readonly counts = { values: 0, parents: 0 };

  constructor(
    private readonly text: string,
    private readonly subject: string,
  ) {}

  readDocument(): Json {
    const value = this.peek() === undefined ? null : this.readValue(0);
    if (this.peek() !== undefined) throw this.error('there is more after the first value');
    return value;
  }

  private readValue(depth: number): Json {
    if (depth > MAX_DEPTH) throw limitError(this.subject, 'depth');
    const first = this.peek();
    const kind = first === '{' || first === '[' ? 'parents' : 'values';
    if (++this.counts[kind] > MAX_KEYS) throw limitError(this.subject, 'keys');
    if (first === '"') return new Scalar(this.readString());
    if (first === '[') {
      const items: Json[] = [];
      this.readUntil(']', () => items.push(this.readValue(depth + 1)));
      return items;
    }
    if (first !== '{') return this.readLiteral();
    const map = new Map<string, Json>();
    this.readUntil('}', () => {
      if (this.peek() !== '"') throw this.error('expected a key in double quotes');
      const key = this.readString();
      if (!this.skip(':')) throw this.error('expected a colon');
      map.set(key, this.readValue(depth + 1));
    });
    return map;
  }

  private readUntil(closer: string, readMember: () => void): void {
    this.offset++;
    if (this.skip(closer)) return;
    do {
      if (this.peek() === closer) throw this.error(`a comma comes before ${closer}`);
      readMember();
    } while (this.skip(','));
    if (!this.skip(closer)) throw this.error(`expected a comma or ${closer}`);
  }

  private readString(): string {
    SIMPLE_STRING.lastIndex = this.offset;
    if (SIMPLE_STRING.test(this.text)) {
      const start = this.offset + 1;
      this.offset = SIMPLE_STRING.lastIndex;
      return this.text.slice(start, this.offset - 1);
    }
    let end = this.offset + 1;
    while (end < this.text.length && this.text[end] !== '"') end += this.text[end] === '\\' ? 2 : 1;
    try {
      const value = JSON.parse(this.text.slice(this.offset, end + 1)) as string;
      this.offset = end + 1;
      return value;
    } catch {
      throw this.error('the string is not closed, or has a bad escape, a tab or a line break');
    }
  }

  private readLiteral(): Json {
    LITERAL.lastIndex = this.offset;
    const literal = LITERAL.exec(this.text)?.[0];
    if (literal === undefined) throw this.error('expected a value');
    this.offset += literal.length;
    if (literal === 'null') return null;
    if (literal === 'true' || literal === 'false') return new Scalar(literal, literal === 'true');
    return new Scalar(literal, exactNumber(literal) ?? literal, survivesJava(literal) ? undefined : DIFFERS_IN_SPRING);
  }

  /** The next character that is not white space or a comment. */
  private peek(): string | undefined {
    const next = this.text[this.offset];
    if (next !== undefined && next > ' ' && next <= '~' && next !== '/') return next;
    for (GAP.lastIndex = this.offset; GAP.test(this.text);) this.offset = GAP.lastIndex;
    return this.text[this.offset];
  }

  private skip(character: string): boolean {
    if (this.peek() !== character) return false;
    this.offset++;
    return true;
  }

  private error(reason: string): Error {
    return syntaxError(this.subject, this.text, this.offset, reason);
  }
}
