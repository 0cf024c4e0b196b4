import { quote } from '../../common/log.js';
import { type RawBody, toRawBody } from '../http/bodies.js';
import { readKind, stringifyExactJson, withGetters } from '../http/exact-json.js';
import { readCharset } from './reply-body.js';

/** How a list is written in a query or a form: `ids=1&ids=2`, or `ids=1,2`. */
export type QueryArrays = 'repeat' | 'comma';

/** One argument of a method. Without a `name` it is an object of many values, or the whole body. */
export interface Binding {
  readonly place: 'path' | 'query' | 'header' | 'body' | 'signal';
  readonly index: number;
  readonly name?: string;
}

/** `:name` takes one segment of a path, and `*name` any number. */
interface PathVariable {
  readonly name: string;
  readonly isWildcard: boolean;
}

/** What one method of a `@ServiceClient` declares. */
export interface Endpoint {
  /** `StockClient.item`, for errors. */
  readonly label: string;
  readonly method: string;
  /** Encoded text and variables, in order. */
  readonly path: readonly (string | PathVariable)[];
  /** With lower-case names. */
  readonly headers: Readonly<Record<string, string>>;
  readonly bindings: readonly Binding[];
  /** How many parameters the method has. A fallback gets the error after them. */
  readonly arity: number;
  /** `either` is for a return type that the compiler did not record, as with an alias or `import type`. */
  readonly returns: 'promise' | 'observable' | 'either';
}

const VARIABLE = /([:*][A-Za-z_$][\w$]*)/;

/**
 * Spring labels a reply with the first accepted type that a converter can write. It writes a `String` or `byte[]` as it is
 * under any type, so JSON must not come first. The first entry fits only the converter of `byte[]`. The second is not
 * `text/plain`, which many JSON converters list too. JSON comes before the wildcard so that an object never arrives as XML.
 */
const ACCEPT = 'application/*+octet-stream, text/x-plain;q=0.9, application/json;q=0.8, */*;q=0.7';
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
/** A server resolves these, even when they are encoded, so the call would reach another endpoint. */
const NOT_A_SEGMENT = new Set(['', '.', '..']);

/** Joins paths as Nest's router does. `\:` is a plain colon. Throws what is wrong with them. */
export function parsePath(...paths: string[]): Endpoint['path'] {
  const segments = paths.flatMap((path) => path.split('/')).filter(Boolean);
  const template = `/${segments.join('/')}${segments.length > 0 && /[^/]\/$/.test(paths.at(-1)!) ? '/' : ''}`;
  return template
    .replaceAll('\\:', '%3A')
    .split(VARIABLE)
    .map((part, index) => {
      if (index % 2 === 1) return { name: part.slice(1), isWildcard: part.startsWith('*') };
      const [sign] = /[{}()?#*\\]/.exec(part) ?? [];
      if (sign) throw new Error(`its path has "${sign}". Write a variable as :name, and a query with @Query`);
      return encodeURI(part.replaceAll('%3A', ':')).replaceAll('%25', '%');
    });
}

/** Puts a method's arguments into a request. They stay text wherever they go. An error names an argument, never its value. */
export function buildRequest(
  endpoint: Endpoint,
  args: readonly unknown[],
  classHeaders: object | undefined,
  ownHeaders: object | undefined,
  arrays?: QueryArrays,
): { path: string; headers: Record<string, string>; body: unknown } {
  const headers: Record<string, string> = { accept: ACCEPT };
  if (classHeaders) addHeaders(headers, listEntries(classHeaders));
  Object.assign(headers, endpoint.headers);
  let query = '';
  let body: unknown;
  for (const binding of endpoint.bindings) {
    const { place, name } = binding;
    const value = args[binding.index];
    if (value === undefined) continue;
    if (place === 'body') body = name === undefined ? value : { ...(body as object), [name]: value };
    if (place === 'query') query += encodeQuery(toEntries(binding, value), arrays);
    if (place === 'header') addHeaders(headers, toEntries(binding, value));
  }
  if (ownHeaders) addHeaders(headers, listEntries(ownHeaders));
  let path = '';
  for (const part of endpoint.path) path += typeof part === 'string' ? part : encodeSegments(part, endpoint, args);
  return { path: query ? `${path}?${query.slice(1)}` : path, headers, body };
}

function encodeSegments({ name, isWildcard }: PathVariable, { bindings }: Endpoint, args: readonly unknown[]): string {
  const named = bindings.find((binding) => binding.place === 'path' && binding.name === name);
  const whole = named ?? bindings.find((binding) => binding.place === 'path' && binding.name === undefined)!;
  const value = named ? args[named.index] : (args[whole.index] as Record<string, unknown> | undefined)?.[name];
  if (value == null) throw new Error(`the path parameter ${quote(name)} is missing`);
  if (!isWildcard) return encodeSegment(value, name);
  const segments: unknown[] = Array.isArray(value) ? value : toText(value, name).split('/');
  return segments.map((segment) => encodeSegment(segment, name)).join('/');
}

function encodeSegment(value: unknown, name: string): string {
  const text = toText(value, name);
  if (NOT_A_SEGMENT.has(text)) throw new Error(`the path parameter ${quote(name)} must not be empty, "." or ".."`);
  return encodeURIComponent(text);
}

function toEntries({ name, place, index }: Binding, value: unknown): [string, unknown][] {
  if (name !== undefined) return [[name, value]];
  if (value === null) return [];
  // Anything else, such as a promise that was not awaited, has no fields and would be dropped.
  if (!/^(?:Object|Map|URLSearchParams|FormData|\w*Headers)$/.test(readKind(value))) {
    throw new Error(`argument ${index + 1} must be an object, since its ${place} decorator has no name`);
  }
  return listEntries(value as object);
}

export function listEntries(value: object): [string, unknown][] {
  // A Map, URLSearchParams or Headers.
  return Symbol.iterator in value ? [...(value as Iterable<[string, unknown]>)] : Object.entries(withGetters(value));
}

/** Each pair begins with `&`. */
function encodeQuery(entries: [string, unknown][], arrays?: QueryArrays): string {
  return entries.map(([name, value]) => encodeParameter(name, value, arrays)).join('');
}

/** As Spring binds it: `page.size=20` for an object, `tags[a]=1` for a `Map`, and `items[0].id=1` for a list of objects. */
function encodeParameter(name: string, value: unknown, arrays?: QueryArrays): string {
  const nest = (entries: [unknown, unknown][], join: (key: string) => string): string =>
    entries.map(([key, one]) => encodeParameter(join(toText(key, name)), one, arrays)).join('');
  if (isRecord(value)) return nest(Object.entries(withGetters(value)), (key) => `${name}.${key}`);
  if (readKind(value) === 'Map') return nest(listEntries(value as object), (key) => `${name}[${key}]`);
  if (toList(value).some(isRecord)) return nest(Object.entries(toList(value)), (key) => `${name}[${key}]`);
  const texts = toTexts(value, name);
  const start = `&${encodeURIComponent(name)}=`;
  // Spring reads a list from a lone parameter by splitting and trimming it.
  const isSplit = arrays ? arrays === 'comma' : texts.length === 1;
  if (
    isSplit &&
    toList(value)[0] !== value &&
    texts.some((text) => text.includes(',') || text !== text.trim() || !texts.join())
  ) {
    const cure = "Send the list in a body, or give queryArrays: 'repeat' if the service does not split parameters";
    throw new Error(
      `an item of ${quote(name)} has a comma or outer spaces, or is empty, so Spring would change it. ${cure}`,
    );
  }
  return texts.length === 0 ? '' : start + texts.map(encodeURIComponent).join(arrays === 'comma' ? ',' : start);
}

/** An object that is only its fields, with no text of its own. */
function isRecord(value: unknown): value is object {
  if (readKind(value) !== 'Object' || 'toJSON' in (value as object)) return false;
  const { toString } = value as { toString?: unknown };
  return typeof toString !== 'function' || toString.call(value) === '[object Object]';
}

export function addHeaders(headers: Record<string, string>, entries: [string, unknown][]): Record<string, string> {
  for (const [name, value] of entries) {
    if (value == null) continue;
    const text = typeof value === 'string' ? value : joinHeaderList(toTexts(value, name), name);
    if (!HEADER_NAME.test(name)) throw new Error(`${quote(name)} cannot be the name of a header`);
    if (!HEADER_VALUE.test(text)) {
      throw new Error(`the header ${quote(name)} has a line break or a character outside Latin-1. Encode it first`);
    }
    if (text || value === '') headers[name.toLowerCase()] = text;
  }
  return headers;
}

function joinHeaderList(items: string[], name: string): string {
  if (!items.some((item) => item.includes(','))) return items.join(', ');
  throw new Error(
    `an item of the header ${quote(name)} has a comma, at which the service would split it. Encode it first`,
  );
}

function toList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : value instanceof Set ? [...value] : [value];
}

function toTexts(value: unknown, name: string): string[] {
  return toList(value).flatMap((one) => (one == null ? [] : toText(one, name)));
}

/** A date, or an id class of a database driver, becomes what it would be in JSON. */
function toText(value: unknown, name: string): string {
  const plain: unknown = (value as { toJSON?: () => unknown } | undefined)?.toJSON?.() ?? value;
  if (typeof plain === 'string') return plain;
  if (Number.isFinite(plain) || typeof plain === 'boolean' || typeof plain === 'bigint') return String(plain);
  throw new Error(`the parameter ${quote(name)} must be text, a finite number, a boolean or a date`);
}

/** Sets the Content-Type, unless the method has. */
export function encodeBody(body: unknown, headers: Record<string, string>, arrays?: QueryArrays): RawBody['content'] {
  const raw = toRawBody(body);
  if (raw) {
    if (raw.isForm || !headers['content-type']) headers['content-type'] = raw.type ?? 'application/octet-stream';
    if (raw.length !== undefined) headers['content-length'] = String(raw.length);
    else if (raw.isForm) delete headers['content-length'];
    return raw.content;
  }
  const encodeText = (type: string, text: string): Buffer => {
    const bytes = Buffer.from(text);
    const charset = readCharset((headers['content-type'] ??= type));
    if (charset === 'utf-8' || bytes.length === text.length) return bytes;
    throw new Error(`text is sent as UTF-8, but its Content-Type says ${charset}. Give a Buffer in that charset`);
  };
  if (typeof body === 'string') {
    if (/\p{Surrogate}/u.test(body)) throw new Error('its body has half of a surrogate pair, which UTF-8 cannot hold');
    return encodeText('text/plain; charset=utf-8', body);
  }
  const declared = headers['content-type'] ?? '';
  if (readKind(body) === 'URLSearchParams' || /x-www-form-urlencoded/i.test(declared)) {
    const form = encodeQuery(toEntries({ place: 'body', index: 0 }, body), arrays).slice(1);
    return encodeText('application/x-www-form-urlencoded; charset=utf-8', form);
  }
  if (/^multipart\/|[/+]xml\b/i.test(declared))
    throw new Error('its Content-Type needs a FormData or text as the body');
  return encodeText('application/json', stringifyExactJson(body));
}
