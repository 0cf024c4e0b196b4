import { isAscii } from 'node:buffer';
import { Stream } from 'node:stream';

/**
 * A double holds every decimal with fewer than 16 digits, unless its exponent has three. Digits after a quotation mark are
 * text already. The class is written out 16 times, which lets V8 skip through the text 20 times as fast as `{16}` does.
 */
const LONG_NUMBER = new RegExp(`(?:^|[^"\\d.])${'[\\d.]'.repeat(16)}`);
const LONG_EXPONENT = /\d[eE][+-]?\d{3,}(?![\w"-])/;
/** It ends the search in an object that holds itself. */
const MAX_PLAIN_DEPTH = 100;
const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/** Like `JSON.parse`, but a number that JavaScript would change, such as a Java `long` id, is given as text. */
export function parseExactJson(text: string): unknown {
  return JSON.parse(quoteInexactNumbers(text.charCodeAt(0) === 0xfeff ? text.slice(1) : text));
}

/** Most JSON is ASCII, which is several times faster to read as Latin-1. */
export function decodeUtf8(bytes: Buffer): string {
  return bytes.toString(isAscii(bytes) ? 'latin1' : 'utf8');
}

export function quoteInexactNumbers(json: string): string {
  if (!LONG_NUMBER.test(json) && !LONG_EXPONENT.test(json)) return json;
  // Strings are skipped by hand: a pattern for them overflows the stack on a long one.
  const tokens = /"|-?\d[\d.eE+-]{4,}/g;
  let quoted = '';
  let copied = 0;
  for (let match = tokens.exec(json); match; match = tokens.exec(json)) {
    const [token] = match;
    if (token === '"') tokens.lastIndex = findStringEnd(json, tokens.lastIndex);
    else if (JSON_NUMBER.test(token) && readDigits(token) !== readDigits(String(Number(token)))) {
      quoted += `${json.slice(copied, match.index)}"${token}"`;
      copied = tokens.lastIndex;
    }
  }
  return quoted + json.slice(copied);
}

function findStringEnd(json: string, start: number): number {
  let at = start;
  while (at < json.length && json[at] !== '"') at += json[at] === '\\' ? 2 : 1;
  return at + 1;
}

/** The significant digits: `199` for both `19.90` and `1.99e1`. */
function readDigits(number: string): string | undefined {
  return /[1-9](?:\d*[1-9])?/.exec(number.replace(/\.|e.*/gi, ''))?.[0];
}

/** Like `JSON.stringify`, but it writes a `bigint`, a `Map` and a `Set`, and throws for what JSON would lose. */
export function stringifyExactJson(value: unknown): string {
  // A replacer is several times slower.
  return JSON.stringify(value, isPlainJson(value, MAX_PLAIN_DEPTH) ? undefined : toJsonValue);
}

function isPlainJson(value: unknown, depthLeft: number): boolean {
  if (typeof value !== 'object' || value === null || depthLeft === 0) return isPlainScalar(value);
  if (Array.isArray(value)) return value.every((item) => isPlainScalar(item) || isPlainJson(item, depthLeft - 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value instanceof Date && !Number.isNaN(value.getTime());
  for (const key in value) {
    const field = (value as Record<string, unknown>)[key];
    if (!isPlainScalar(field) && !isPlainJson(field, depthLeft - 1)) return false;
  }
  return true;
}

/** Asked before each recursion, which makes the walk several times as fast. */
function isPlainScalar(value: unknown): boolean {
  return typeof value === 'string' || Number.isFinite(value) || typeof value === 'boolean' || value == null;
}

function toJsonValue(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // Jackson reads this text into a `long`.
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) throw new Error(`JSON cannot hold the number ${value}`);
  if (value === null && readKind(this[key]) === 'Date') throw new Error('JSON cannot hold an invalid date');
  // As the field of an object, a function is a method and no data.
  const isMethod = typeof value === 'function' && key !== '' && !Array.isArray(this);
  if (isMethod || isPlainScalar(value) || Array.isArray(value)) return value;
  const kind = value instanceof Stream ? 'stream' : readKind(value);
  if (kind === 'Set') return [...(value as Set<unknown>)];
  if (kind === 'Map') {
    const entries = [...(value as Map<unknown, unknown>)];
    if (entries.some(([name]) => typeof name === 'object')) throw new Error('JSON cannot hold an object as a key');
    return Object.fromEntries(entries);
  }
  if (kind === 'Object') return withGetters(value as object);
  if (kind !== 'stream' && !ArrayBuffer.isView(value) && Object.keys(value as object).length > 0) return value;
  throw new Error(`JSON cannot hold a ${kind}`);
}

/** The fields of an object, with the getters of its class whose values the fields do not hold. */
export function withGetters(value: object): object {
  let data = value;
  for (const type of listInheritance(Object.getPrototypeOf(value))) {
    for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(type))) {
      if (!member.get) continue;
      // An heir of the object sees its public fields, but no `#private` one.
      const isPrivate = !hasValue(Object.create(value), name) && hasValue(value, name);
      if (isPrivate || hasOnlyHiddenFields(value)) data = { ...data, [name]: Reflect.get(value, name) };
    }
  }
  return data;
}

/** Such as fields under symbols. A DTO whose fields are all unset has none at all. */
function hasOnlyHiddenFields(value: object): boolean {
  return Object.keys(value).length === 0 && Reflect.ownKeys(value).length > 0;
}

/** An object and its prototypes, without `Object.prototype`. */
function listInheritance(value: object | null): object[] {
  return value && Object.getPrototypeOf(value) ? [value, ...listInheritance(Object.getPrototypeOf(value))] : [];
}

function hasValue(owner: object, name: string): boolean {
  try {
    return Reflect.get(owner, name) !== undefined;
  } catch {
    return false;
  }
}

/** Such as `Blob`. Unlike `instanceof`, it works across realms, and does not make Node load its `fetch`. */
export function readKind(value: unknown): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}
