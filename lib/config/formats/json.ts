import type { ConfigNode } from '../values/config-node.js';
import { exactNumber, INFERRED, Scalar } from '../values/scalar.js';
import type { Steps, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError, WHOLE_DOCUMENT_KEY } from './syntax-error.js';

// `JSON.parse` rounds long ids, forgets how a number was typed and refuses the comments that Spring allows. The
// libraries that do better cannot be bundled into one file, or stopped at a limit.

const GAP = /\s+|\/\/.*|\/\*[^]*?\*\//y;
const LITERAL = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
/** No escape and no control character. */
const SIMPLE_STRING = /"[ !#-[\]-\uffff]*"/y;
const NULL_ITEM = new Scalar('', null);

export function parse(text: string, builder: TreeBuilder): Steps {
  return new JsonReader(text, builder).readDocument();
}

class JsonReader {
  private offset = 0;

  constructor(
    private readonly text: string,
    private readonly builder: TreeBuilder,
  ) {}

  *readDocument(): Steps {
    const root = this.builder.startPart();
    const first = this.peek();
    const start = this.offset;
    if (this.isAtParent())
      yield* this.readParent(first === '{' ? root : this.builder.descend(root, WHOLE_DOCUMENT_KEY));
    else if (first !== undefined && this.readScalar() && this.peek() === undefined)
      throw this.error('it is one value with no keys. Put the keys inside { }', start);
    if (this.peek() !== undefined) throw this.error('there is more after the first value');
  }

  private *readParent(parent: ConfigNode): Steps {
    const { builder } = this;
    const closer = this.text[this.offset++] === '[' ? ']' : '}';
    const children = builder.makeParent(parent, closer === ']');
    if (this.skip(closer)) return;
    const seen = new Set<string>();
    let index = 0;
    do {
      if (builder.endsStep()) yield;
      if (this.peek() === closer) throw this.error(`a comma comes before ${closer}`);
      const key = closer === '}' ? this.readKey() : undefined;
      // As in `JSON.parse`, a repeated key replaces the earlier one whole.
      if (key !== undefined && seen.has(key)) children.delete(key);
      else if (key !== undefined) seen.add(key);
      const place = (): ConfigNode =>
        key === undefined ? builder.item(parent, index++) : builder.descend(parent, key);
      if (this.isAtParent()) {
        yield* this.readParent(place());
        continue;
      }
      const scalar = this.readScalar() ?? (key === undefined ? NULL_ITEM : undefined);
      if (scalar) builder.setScalar(place(), scalar);
      // Spring also reads `limit.value` as `limit`.
      if (scalar && parent.depth > 0 && key?.toLowerCase() === 'value')
        builder.setScalar(parent, new Scalar(scalar.text, scalar.value, { onlyIfChildless: true }));
    } while (this.skip(','));
    if (!this.skip(closer)) throw this.error(`expected a comma or ${closer}`);
  }

  private readKey(): string {
    if (this.peek() !== '"') throw this.error('expected a key in double quotes');
    const key = this.readString();
    if (!this.skip(':')) throw this.error('expected a colon');
    return key;
  }

  private readScalar(): Scalar | null {
    return this.peek() === '"' ? new Scalar(this.readString()) : this.readLiteral();
  }

  private isAtParent(): boolean {
    const first = this.peek();
    return first === '{' || first === '[';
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
    return new Scalar(literal, exactNumber(literal) ?? literal, INFERRED);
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

  private error(reason: string, offset = this.offset): Error {
    return syntaxError(this.builder.subject, this.text, offset, reason);
  }
}
