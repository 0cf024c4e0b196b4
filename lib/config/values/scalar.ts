export interface ScalarTraits {
  /** Where the key has children too, an untyped read gives those instead. */
  readonly onlyIfChildless?: boolean;
  /** It has no quotes in YAML or JSON, so each parser tells its type from its text. */
  readonly inferred?: boolean;
  /** Spring loses or garbles a part of what was typed. */
  readonly differsInSpring?: boolean;
  /** It has no quotes, so a placeholder that fills it may give a boolean. */
  readonly unquoted?: boolean;
  /** Its placeholders are not expanded. */
  readonly literal?: boolean;
  /** Its placeholders take a shell's operators, as in `${NAME:-default}`. */
  readonly shell?: boolean;
}

const NO_TRAITS: ScalarTraits = {};
export const UNQUOTED: ScalarTraits = { unquoted: true };
export const INFERRED: ScalarTraits = { inferred: true };

/** One value of a document. */
export class Scalar {
  constructor(
    /** As it was typed. */
    readonly text: string,
    /** What an untyped read gives. */
    readonly value: unknown = text,
    readonly traits = NO_TRAITS,
  ) {}
}

/** YAML's `key:`, `~` and `null`, which Spring reads as the empty text. */
export const EMPTY = new Scalar('', '', { onlyIfChildless: true });

const TRUE_OR_FALSE = /^\s*(?:(true)|false)\s*$/i;

/** Text that has no quotes to say that it is text. `false` must not be read as a truthy string. */
export function unquotedScalar(text: string, traits = UNQUOTED): Scalar {
  const match = TRUE_OR_FALSE.exec(text);
  return new Scalar(text, match ? match[1] !== undefined : text, traits);
}

/** The digits that count: no sign, point or exponent, and no zeros at either end. */
function significantDigits(numeral: string): string | undefined {
  return /[1-9](?:\d*[1-9])?/.exec(numeral.replace(/\.|e.*/gi, ''))?.[0];
}

/** The number that a decimal numeral stands for, unless JavaScript would round it. */
export function exactNumber(numeral: string): number | undefined {
  const value = Number(numeral);
  if (!/[.e]/i.test(numeral)) return Number.isSafeInteger(value) ? value : undefined;
  const printed = String(value);
  const isExact = printed === numeral || significantDigits(printed) === significantDigits(numeral);
  return isExact && Number.isFinite(value) ? value : undefined;
}

/** Not `instanceof` or `=== Object.prototype`: under Jest, objects come from more than one realm. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** A frozen copy. Instances of classes, such as a `Date` that a schema made, pass as they are. */
export function frozenCopy<T>(value: T): T {
  if (Array.isArray(value)) return Object.freeze(value.map(frozenCopy)) as T;
  if (!isPlainObject(value)) return value;
  const copy = {};
  for (const name of Object.keys(value)) setField(copy, name, frozenCopy(value[name]));
  return Object.freeze(copy) as T;
}

/** Like an assignment, but `__proto__` and `toString` are keys as any other, even if `Object.prototype` is frozen. */
export function setField(target: object, name: string, value: unknown): void {
  if (name in target)
    Reflect.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true });
  else (target as Record<string, unknown>)[name] = value;
}
