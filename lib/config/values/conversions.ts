import { limitError, MAX_KEYS } from '../limits.js';

// Each conversion gives `undefined` for text that it does not accept.

const INTEGER = /^[-+]?\d+$/;
const DECIMAL = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i;
const HEX_OR_BINARY = /^([-+]?)(0x[\da-f]+|0b[01]+)$/i;
const INFINITY = /^([-+]?)(?:\.inf|infinity)$/i;
/** Converting a longer numeral to a bigint takes time out of all proportion. */
const MAX_BIGINT_DIGITS = 1000;

export function toNumber(text: string): number | undefined {
  const numeral = text
    .trim()
    .replace(/(?<=\d)_(?=\d)/g, '')
    .replace(/^([-+]?)#/, '$10x');
  const [, sign, digits] = HEX_OR_BINARY.exec(numeral) ?? INFINITY.exec(numeral) ?? [];
  if (sign !== undefined && digits === undefined) return Number(`${sign}Infinity`);
  const value = digits === undefined ? Number(numeral) : Number(digits) * Number(`${sign}1`);
  // A rounded id would be another id.
  if (digits !== undefined || INTEGER.test(numeral)) return Number.isSafeInteger(value) ? value : undefined;
  return DECIMAL.test(numeral) && Number.isFinite(value) ? value : undefined;
}

export function toBigInt(text: string): bigint | undefined {
  return text.length <= MAX_BIGINT_DIGITS && INTEGER.test(text.trim()) ? BigInt(text) : undefined;
}

export function toBoolean(text: string): boolean | undefined {
  if (/^(?:true|on|yes|1)$/i.test(text.trim())) return true;
  return /^(?:false|off|no|0)$/i.test(text.trim()) ? false : undefined;
}

/** What `Date` parses, or milliseconds since 1970. A shorter number, such as `20240501`, is no such count. */
export function toDate(text: string): Date | undefined {
  const date = new Date(/^\d{12,}$/.test(text.trim()) ? Number(text) : text.trim());
  return Number.isNaN(date.getTime()) || /^\d{1,3}$/.test(text.trim()) ? undefined : date;
}

const SIMPLE_DURATION = /^([-+]?\d+)(ns|us|ms|s|m|h|d)?$/;
const ISO_DURATION = /^([-+]?)p(?=.)(?:(\d+)d)?(?:t(?=.)(?:(\d+)h)?(?:(\d+)m)?(?:(\d+(?:\.\d+)?)s)?)?$/;
const UNIT_NS = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, m: 60e9, h: 3600e9, d: 86_400e9 } as const;

/** Milliseconds, from the forms that Spring takes. */
export function toDurationMs(text: string): number | undefined {
  const form = text.trim().toLowerCase();
  const inMs = (amount: string | undefined, unit: string): number =>
    (Number(amount ?? 0) * UNIT_NS[unit as keyof typeof UNIT_NS]) / UNIT_NS.ms;
  const simple = SIMPLE_DURATION.exec(form);
  if (simple) return inMs(simple[1], simple[2] ?? 'ms');
  const iso = ISO_DURATION.exec(form);
  if (!iso) return undefined;
  const total = inMs(iso[2], 'd') + inMs(iso[3], 'h') + inMs(iso[4], 'm') + inMs(iso[5], 's');
  return iso[1] === '-' ? -total : total;
}

export function toItems(text: string): string[] {
  const items = text.trim() === '' ? [] : text.split(',', MAX_KEYS + 1);
  if (items.length > MAX_KEYS) throw limitError('A list with commas', 'keys');
  return items.map((item) => item.trim());
}

export interface Conversion<T = unknown> {
  readonly convert: (text: string) => T | undefined;
  /** Completes "The key K must be …". */
  readonly expected: string;
}

export const AS_STRING: Conversion<string> = { convert: (text) => text, expected: 'text' };
export const AS_NUMBER: Conversion<number> = { convert: toNumber, expected: 'a number that JavaScript can hold' };
export const AS_BIGINT: Conversion<bigint> = { convert: toBigInt, expected: 'a whole number' };
export const AS_BOOLEAN: Conversion<boolean> = {
  convert: toBoolean,
  expected: 'true, false, on, off, yes, no, 1 or 0',
};
export const AS_DATE: Conversion<Date> = { convert: toDate, expected: 'a date' };
export const AS_DURATION: Conversion<number> = {
  convert: toDurationMs,
  expected: 'a duration: a whole number with ns, us, ms, s, m, h or d, or an ISO form such as PT1M30S',
};

const BY_TYPE = new Map<string, Conversion>([
  ['String', AS_STRING],
  ['Number', AS_NUMBER],
  ['Boolean', AS_BOOLEAN],
  ['BigInt', AS_BIGINT],
  ['duration', AS_DURATION],
]);

/** Types are told by their names, because under Jest the app's `String` need not be ours. */
export function nameOfType(type: unknown): string {
  return typeof type === 'function' ? type.name : typeof type === 'string' ? type : '';
}

export function conversionTo(type: unknown): Conversion | undefined {
  return BY_TYPE.get(nameOfType(type));
}
