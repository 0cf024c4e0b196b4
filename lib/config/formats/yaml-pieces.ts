import { isPlainObject } from '../values/scalar.js';

// js-yaml parses a text in one call, which for megabytes would block the event loop. So a large text is cut between the
// keys of its outer maps. A cut in a wrong place, such as inside quotes, gives a piece that does not parse or does not
// join, and then the text is parsed whole.

const PIECE_LENGTH = 128 * 1024;
const MAX_LEVELS = 8;
/** A key that stands in for the next piece. The cut is right only if the parser puts it into the map that goes on. */
const MARKER = 'nacos-nest-next-piece';
const KEY = String.raw`[\w"'\u0080-\uffff][^\n:#]*:`;
/** A key with nothing after it, any comments, and the indent of the next line. */
const PARENT_LINE = new RegExp(
  String.raw`( *${KEY}(?: +#[^\n]*| *)\n)(?: *(?:#[^\n]*)?\n){0,100}(?=( +)${KEY}[ \n])`,
  'y',
);

export interface Piece {
  /** It starts with the lines of the keys above it. */
  readonly text: string;
  /** How many of those keys the piece before it has too. */
  readonly sharedLevels: number;
  /** Of its first key below those. */
  readonly indent: number;
}

export function cutIntoPieces(text: string): Piece[] {
  // A merge key or an end marker changes the meaning of the keys around it.
  const canCut = text.length > PIECE_LENGTH && !text.includes('<<') && !text.includes('\n...');
  if (!canCut) return [{ text, sharedLevels: 0, indent: 0 }];
  return [...cutMap(text, 0, [])].map((piece, index, pieces) => {
    const next = pieces[index + 1];
    return next ? { ...piece, text: `${piece.text}${' '.repeat(next.indent)}${MARKER}:\n` } : piece;
  });
}

/** `text` has the entries of one map, which start at `indent`. */
function* cutMap(text: string, indent: number, parents: readonly string[]): Generator<Piece> {
  const header = parents.join('');
  const entryStarts = new RegExp(String.raw`\n(?= {${indent}}${KEY}[ \n])`, 'g');
  let start = 0;
  for (let entry = 0, end = 0; entry < text.length; entry = end) {
    entryStarts.lastIndex = entry;
    end = entryStarts.test(text) ? entryStarts.lastIndex : text.length;
    PARENT_LINE.lastIndex = entry;
    const parent = end - entry > PIECE_LENGTH && parents.length < MAX_LEVELS ? PARENT_LINE.exec(text) : null;
    if (parent && parent[2]!.length > indent) {
      if (entry > start) yield { text: header + text.slice(start, entry), sharedLevels: parents.length, indent };
      const [first, ...others] = cutMap(text.slice(entry + parent[0].length, end), parent[2]!.length, [
        ...parents,
        parent[1]!,
      ]);
      yield { text: first!.text, sharedLevels: parents.length, indent };
      yield* others;
      start = end;
    } else if (end - start > PIECE_LENGTH || end === text.length) {
      yield { text: header + text.slice(start, end), sharedLevels: parents.length, indent };
      start = end;
    }
  }
}

/** Adds what a piece gave to the parts so far. `false` if it does not go on where they ended. */
export function joinPiece(parts: unknown[], more: readonly unknown[], { sharedLevels }: Piece): boolean {
  const isFirst = parts.length === 0;
  if (!isFirst && !joinMaps(parts.at(-1), more[0], sharedLevels)) return false;
  for (const part of more.slice(isFirst ? 0 : 1)) parts.push(part);
  return true;
}

function joinMaps(target: unknown, source: unknown, sharedLevels: number): boolean {
  if (!isPlainObject(target) || !isPlainObject(source)) return false;
  const keys = Object.keys(source);
  if (sharedLevels > 0) {
    const [shared = '', ...others] = keys.filter((key) => key !== MARKER);
    if (Object.hasOwn(source, MARKER)) target[MARKER] = null;
    return others.length === 0 && joinMaps(target[shared], source[shared], sharedLevels - 1);
  }
  if (!Object.hasOwn(target, MARKER)) return false;
  delete target[MARKER];
  if (keys.some((key) => key === '__proto__' || Object.hasOwn(target, key))) return false;
  Object.assign(target, source);
  return true;
}
