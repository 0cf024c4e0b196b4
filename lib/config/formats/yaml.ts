import { FAILSAFE_SCHEMA, loadAll, type LoadOptions, type State, Type, YAMLException } from 'js-yaml';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import { limitError, MAX_DEPTH, MAX_KEYS } from '../limits.js';
import type { ConfigNode } from '../values/config-node.js';
import { EMPTY, isPlainObject, Scalar } from '../values/scalar.js';
import type { Steps, TreeBuilder } from '../values/tree-builder.js';
import { WHOLE_DOCUMENT_KEY } from './syntax-error.js';
import { Lookalikes, onlyTextError, translate } from './yaml-mistakes.js';
import { cutIntoPieces, joinPiece } from './yaml-pieces.js';
import { isSpecial, plainScalar, taggedScalar } from './yaml-scalars.js';

// This file reads the parser's state and its messages, which js-yaml does not promise to keep. So package.json pins
// its minor version.

/** No typed key can have this name, so finding it in a map shows that `<<` merged a scalar. */
const TYPED = '\0typed';

/** A scalar that may be more than text. The parser turns a key into a string, which then is the key as typed. */
class Unquoted {
  readonly [TYPED]: string;

  constructor(
    text: string,
    /** Each alias of the value gets a scalar of its own. */
    readonly toScalar = plainScalar,
  ) {
    this[TYPED] = text;
  }

  get [Symbol.toStringTag](): string {
    return 'Unquoted';
  }

  toString(): string {
    return this[TYPED];
  }
}

const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' }),
    new Type('unquoted', { kind: 'scalar', resolve: isSpecial, construct: (text: string) => new Unquoted(text) }),
  ],
  explicit: ['null', 'bool', 'int', 'float', 'timestamp', 'binary'].map(
    (tag) =>
      new Type(`tag:yaml.org,2002:${tag}`, {
        kind: 'scalar',
        resolve: (text: string | null) => taggedScalar(tag, text ?? '') !== undefined,
        construct: (text: string | null) => new Unquoted(text ?? '', (typed) => taggedScalar(tag, typed)!),
      }),
  ),
});

/** `color: #ff8800`, which YAML reads as no value and a comment. */
const COMMENT_AS_VALUE = /[ \t]+#[^\s#]+\n/y;
const LOST_TO_COMMENT = new Unquoted('', () => new Scalar('', '', { onlyIfChildless: true, differsInSpring: true }));
/** A key within the limits costs the parser at most this many nodes. Counting them stops it before the heap is full. */
const NODES_PER_KEY = 4;

export function* parse(text: string, builder: TreeBuilder): Steps {
  function* addChildren(node: ConfigNode, parent: Collection): Steps {
    const isList = Array.isArray(parent);
    if (TYPED in parent) throw new NacosError('DOCUMENT_INVALID', `${builder.subject} has a << that merges no map.`);
    builder.makeParent(node, isList);
    if (isList && parent.length === 0) builder.setScalar(node, EMPTY);
    for (const key of isList ? parent.keys() : Object.keys(parent)) {
      const child = typeof key === 'number' ? builder.item(node, key) : builder.descend(node, key);
      const value: unknown = Reflect.get(parent, key);
      if (isParent(value)) yield* addChildren(child, value);
      else builder.setScalar(child, toScalar(value));
      if (builder.endsStep()) yield;
    }
  }
  const parts = (yield* loadInPieces(text, builder.subject)) ?? load(text, builder.subject, { nodes: 0 });
  yield;
  if (text.includes('&') && text.includes('*')) checkExpandedSize(parts, builder.subject);
  for (const part of parts) {
    if (isParent(part))
      yield* addChildren(builder.startPart(), Array.isArray(part) ? { [WHOLE_DOCUMENT_KEY]: part } : part);
    else if (toScalar(part).text !== '') throw onlyTextError(builder.subject, text, toScalar(part).text);
  }
}

type Collection = unknown[] | Record<string, unknown>;

function isParent(value: unknown): value is Collection {
  return Array.isArray(value) || isPlainObject(value);
}

/** `undefined` if the text must be parsed whole, which also gives an error its right line. */
function* loadInPieces(text: string, subject: string): Steps<unknown[] | undefined> {
  const pieces = cutIntoPieces(text);
  if (pieces.length === 1) return undefined;
  const parts: unknown[] = [];
  const count = { nodes: 0 };
  try {
    for (const piece of pieces) {
      yield;
      if (!joinPiece(parts, load(piece.text, subject, count), piece)) return undefined;
    }
  } catch (error) {
    if (hasCode(error, 'DOCUMENT_INVALID')) return undefined;
    throw error;
  }
  return parts;
}

/** The builder would refuse an alias bomb too, but only once a few lines had cost 200 MB. Counting costs no memory. */
function checkExpandedSize(parts: unknown[], subject: string): void {
  let keys = -parts.length;
  const count = (value: unknown, depth: number): void => {
    if (depth > MAX_DEPTH) throw limitError(subject, 'depth');
    if (++keys > MAX_KEYS) throw limitError(subject, 'keys');
    if (isParent(value)) for (const child of Object.values(value)) count(child, depth + 1);
  };
  for (const part of parts) count(part, 0);
}

function toScalar(value: unknown): Scalar {
  if (value instanceof Unquoted) return value.toScalar(value[TYPED]);
  return typeof value === 'string' ? new Scalar(value) : EMPTY;
}

function load(text: string, subject: string, count: { nodes: number }): unknown[] {
  let openedAt = 0;
  let isPlain = false;
  // The parser adds a final newline, and a block scalar at the very end would keep it. Spring's does not.
  let endsInText = text.slice(text.lastIndexOf('\n') + 1).trim() !== '';
  const lookalikes = new Lookalikes(text);
  const listener = (event: string, state: State & { tag?: string | null }): void => {
    // Plain text has the tag `?`, and quoted text or a block scalar has none. An outer node repeats the inner one's text.
    isPlain = event === 'close' && (isPlain || (state.tag === '?' && state.result !== null));
    if (event === 'close' && !isPlain && typeof state.result === 'string') {
      lookalikes.allowBetween(openedAt, state.position);
    }
    if (event === 'open') {
      if (++count.nodes > NODES_PER_KEY * MAX_KEYS) throw limitError(subject, 'keys');
      openedAt = state.position;
    } else if (state.result === null && text[openedAt - 1] === ':') {
      COMMENT_AS_VALUE.lastIndex = openedAt;
      // The parser drops the result of a node that has neither content nor a tag.
      if (COMMENT_AS_VALUE.test(text)) Object.assign(state, { result: LOST_TO_COMMENT, tag: '?' });
    } else if (endsInText && state.position > text.length && typeof state.result === 'string') {
      endsInText = false;
      state.result = state.result.replace(/\n$/, '');
    }
  };
  const limits = { maxDepth: MAX_DEPTH + NODES_PER_KEY, maxTotalMergeKeys: 2 * MAX_KEYS };
  let parts: unknown[];
  try {
    parts = loadAll(text, null, { schema: SCHEMA, listener, ...limits } as LoadOptions);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw lookalikes.error(subject, error.mark.position) ?? translate(error, text, subject);
  }
  const error = lookalikes.error(subject);
  if (error) throw error;
  return parts;
}
