import { type Readable, Stream } from 'node:stream';
import { quote } from '../../common/log.js';
import { stringifyExactJson } from './reply-body.js';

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
}

const VARIABLE = /([:*][A-Za-z_$][\w$]*)/;

export interface BuiltRequest {
  readonly path: string;
  readonly headers: Record<string, string>;
  /** Web streams are for forms and blobs. */
  readonly body?: Buffer | Readable | ReadableStream<Uint8Array>;
  readonly signal?: AbortSignal;
}

const ACCEPT = 'application/json, text/plain, */*';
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
export function buildRequest(endpoint: Endpoint, args: readonly unknown[], common?: object): BuiltRequest {
  const headers: Record<string, string> = { accept: ACCEPT };
  if (common) addHeaders(headers, Object.entries(common));
  Object.assign(headers, endpoint.headers);
  let query = '';
  let body: unknown;
  let signal: AbortSignal | undefined;
  for (const binding of endpoint.bindings) {
    const { place, name } = binding;
    const value = args[binding.index];
    if (value === undefined || place === 'path') continue;
    if (place === 'signal') signal = value as AbortSignal;
    else if (place === 'body') body = name === undefined ? value : { ...(body as object), [name]: value };
    else if (place === 'query') query += encodeQuery(toEntries(binding, value));
    else addHeaders(headers, toEntries(binding, value));
  }
  let path = '';
  for (const part of endpoint.path) path += typeof part === 'string' ? part : encodeSegments(part, endpoint, args);
  return { path: path + query.replace('&', '?'), headers, body: encodeBody(body, headers), signal };
}

function encodeSegments({ name, isWildcard }: PathVariable, { bindings }: Endpoint, args: readonly unknown[]): string {
  const ofPath = bindings.filter(({ place }) => place === 'path');
  const named = ofPath.find((binding) => binding.name === name);
  const whole = named ?? ofPath.find((binding) => binding.name === undefined)!;
  const value = named ? args[named.index] : (args[whole.index] as Record<string, unknown> | undefined)?.[name];
  if (value == null) throw new Error(`the path parameter ${quote(name)} is missing`);
  const given = isWildcard && Array.isArray(value) ? value : isWildcard ? toText(value, name).split('/') : [value];
  const segments = given.map((one) => toText(one, name));
  if (segments.some((segment) => NOT_A_SEGMENT.has(segment))) {
    throw new Error(`the path parameter ${quote(name)} must not be empty, "." or ".."`);
  }
  return segments.map(encodeURIComponent).join('/');
}

function toEntries({ name, place, index }: Binding, value: unknown): [string, unknown][] {
  if (name !== undefined) return [[name, value]];
  if (value === null) return [];
  if (typeof value !== 'object' || Array.isArray(value)) {
    throw new Error(`argument ${index + 1} must be an object, since its ${place} decorator has no name`);
  }
  // A Map, URLSearchParams or Headers.
  return Symbol.iterator in value ? [...(value as Iterable<[string, unknown]>)] : Object.entries(value);
}

/** A list repeats its name, which is how Express, Fastify and Spring all read one. */
function encodeQuery(entries: [string, unknown][]): string {
  let query = '';
  for (const [name, value] of entries) {
    for (const text of toTexts(value, name)) query += `&${encodeURIComponent(name)}=${encodeURIComponent(text)}`;
  }
  return query;
}

function addHeaders(headers: Record<string, string>, entries: [string, unknown][]): void {
  for (const [name, value] of entries) {
    const texts = toTexts(value, name);
    if (!HEADER_NAME.test(name)) throw new Error(`${quote(name)} cannot be the name of a header`);
    if (!texts.every((text) => HEADER_VALUE.test(text))) {
      throw new Error(`the header ${quote(name)} has a line break or a character outside Latin-1. Encode it first`);
    }
    if (texts.length > 0) headers[name.toLowerCase()] = texts.join(', ');
  }
}

function toTexts(value: unknown, name: string): string[] {
  const values: unknown[] = Array.isArray(value) ? value : value instanceof Set ? [...value] : [value];
  return values.filter((one) => one != null).map((one) => toText(one, name));
}

/** A date, or an id class of a database driver, becomes what it would be in JSON. */
function toText(value: unknown, name: string): string {
  const plain: unknown = (value as { toJSON?: () => unknown } | undefined)?.toJSON?.() ?? value;
  if (typeof plain === 'string') return plain;
  if (typeof plain === 'number' || typeof plain === 'boolean' || typeof plain === 'bigint') return String(plain);
  throw new Error(`the parameter ${quote(name)} must be text, a number, a boolean or a date`);
}

/** Sets the Content-Type, unless the method has. */
function encodeBody(body: unknown, headers: Record<string, string>): BuiltRequest['body'] {
  if (body === undefined) return undefined;
  const typed = <T>(type: string, content: T): T => ((headers['content-type'] ??= type), content);
  const kind = Object.prototype.toString.call(body).slice('[object '.length, -1);
  if (typeof body === 'string') return typed('text/plain; charset=utf-8', Buffer.from(body));
  if (body instanceof Stream || kind === 'ReadableStream') return typed('application/octet-stream', body as Readable);
  if (kind === 'ArrayBuffer') return typed('application/octet-stream', Buffer.from(body as ArrayBuffer));
  if (ArrayBuffer.isView(body)) {
    return typed('application/octet-stream', Buffer.from(body.buffer, body.byteOffset, body.byteLength));
  }
  if (kind === 'FormData' || kind === 'Blob' || kind === 'File') {
    const encoded = new Response(body as FormData | Blob);
    // A form's type holds its boundary, so a declared one would be wrong.
    if (kind === 'FormData') delete headers['content-type'];
    return typed(encoded.headers.get('content-type') ?? 'application/octet-stream', encoded.body!);
  }
  if (kind === 'URLSearchParams' || headers['content-type']?.includes('x-www-form-urlencoded')) {
    const form = encodeQuery(toEntries({ place: 'body', index: 0 }, body)).slice(1);
    return typed('application/x-www-form-urlencoded; charset=utf-8', Buffer.from(form));
  }
  return typed('application/json', Buffer.from(stringifyExactJson(body)));
}
