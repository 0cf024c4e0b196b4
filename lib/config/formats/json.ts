import { limitError, MAX_DEPTH, MAX_KEYS } from '../limits.js';
import { exactNumber, Scalar } from '../values/scalar.js';
import type { Cursor, Steps, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError, WHOLE_DOCUMENT_KEY } from './syntax-error.js';
import { DIFFERS_IN_SPRING, survivesJava } from './yaml-scalars.js';

// `JSON.parse` rounds long ids, forgets how a number was typed and refuses the comments that Spring allows. The
// libraries that do better cannot be bundled into one file, or stopped at a limit.

type Parent = Json[] | Map<string, Json>;
type Json = Scalar | null | Parent;

const GAP = /\s+|\/\/.*|\/\*[^]*?\*\//y;
const LITERAL = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
/** No escape and no control character. */
const SIMPLE_STRING = /"[ !#-[\]-\uffff]*"/y;
const NULL_ITEM = new Scalar('', null);

export function* parse(text: string, builder: TreeBuilder): Steps {
  function* addChildren(cursor: Cursor, parent: Parent): Steps {
    builder.childrenOf(cursor, Array.isArray(parent));
    for (const [key, value] of parent.entries()) {
      if (builder.endsStep()) yield;
      if (value === null && typeof key === 'string') continue;
      const child = typeof key === 'number' ? builder.item(cursor, key) : builder.descend(cursor, key);
      if (value === null || value instanceof Scalar) builder.setScalar(child, value ?? NULL_ITEM);
      else yield* addChildren(child, value);
      // Spring also reads `limit.value` as `limit`.
      if (value instanceof Scalar && cursor.depth > 0 && /^value$/i.test(String(key))) {
        builder.setScalar(cursor, new Scalar(value.text, value.value, { yieldsToChildren: true }));
      }
    }
  }
  const document = yield* new JsonReader(text, builder).readDocument();
  if (document instanceof Scalar) {
    throw syntaxError(
      builder.subject,
      text,
      text.search(/\S/),
      'it is one value with no keys. Put the keys inside { }',
    );
  }
  yield* addChildren(
    builder.startPart(),
    document instanceof Map ? document : new Map([[WHOLE_DOCUMENT_KEY, document]]),
  );
}

class JsonReader {
  private offset = 0;
  private readonly counts = { values: 0, parents: 0 };

  constructor(
    private readonly text: string,
    private readonly builder: TreeBuilder,
  ) {}

  *readDocument(): Steps<Json> {
    if (this.peek() === undefined) return null;
    const value = this.isAtParent() ? yield* this.readParent(0) : this.readScalar();
    if (this.peek() !== undefined) throw this.error('there is more after the first value');
    return value;
  }

  private *readParent(depth: number): Steps<Parent> {
    if (depth > MAX_DEPTH) throw limitError(this.builder.subject, 'depth');
    this.count('parents');
    const closer = this.text[this.offset++] === '[' ? ']' : '}';
    const parent: Parent = closer === ']' ? [] : new Map<string, Json>();
    if (this.skip(closer)) return parent;
    do {
      if (this.builder.endsStep()) yield;
      if (this.peek() === closer) throw this.error(`a comma comes before ${closer}`);
      const key = Array.isArray(parent) ? '' : this.readKey();
      const value = this.isAtParent() ? yield* this.readParent(depth + 1) : this.readScalar();
      if (Array.isArray(parent)) parent.push(value);
      else parent.set(key, value);
    } while (this.skip(','));
    if (!this.skip(closer)) throw this.error(`expected a comma or ${closer}`);
    return parent;
  }

  private readKey(): string {
    if (this.peek() !== '"') throw this.error('expected a key in double quotes');
    const key = this.readString();
    if (!this.skip(':')) throw this.error('expected a colon');
    return key;
  }

  private readScalar(): Scalar | null {
    this.count('values');
    return this.peek() === '"' ? new Scalar(this.readString()) : this.readLiteral();
  }

  private isAtParent(): boolean {
    const first = this.peek();
    return first === '{' || first === '[';
  }

  private count(kind: 'values' | 'parents'): void {
    if (++this.counts[kind] > MAX_KEYS) throw limitError(this.builder.subject, 'keys');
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

  private readLiteral(): Scalar | null {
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
    return syntaxError(this.builder.subject, this.text, this.offset, reason);
  }
}
