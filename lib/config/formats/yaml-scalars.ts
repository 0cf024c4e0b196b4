import { toBoolean, toNumber } from '../values/conversions.js';
import { EMPTY, exactNumber, Scalar, type ScalarTraits, UNQUOTED } from '../values/scalar.js';

const NULL = /^(?:~|null|Null|NULL|)$/;
const BOOLEAN = /^(?:true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF|yes|Yes|YES|no|No|NO)$/;
const DECIMAL = /^-?(?:(?:0|[1-9]\d*)(?:\.\d+)?|\.\d+)$/;

/** What SnakeYAML, and so Spring, takes for a number. */
const SPRING_NUMBERS = [
  /^[-+]?(?:0b_*[01][01_]*|0_*[0-7][0-7_]*|0|[1-9][\d_]*|0x_*[\da-fA-F][\da-fA-F_]*|[1-9][\d_]*(?::[0-5]?\d)+)$/,
  /^[-+]?(?:\d[\d_]*\.[\d_]*(?:[eE][-+]?\d+)?|\d[\d_]*[eE][-+]?\d+|\.[\d_]+(?:[eE][-+]?\d+)?)$/,
  /^(?:[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/,
];
/** SnakeYAML takes anything longer for text. */
const MAX_NUMBER_LENGTH = 1024;

export const DIFFERS_IN_SPRING: ScalarTraits = { differsInSpring: true };

function toScalar(text: string, value: unknown, differsInSpring: boolean): Scalar {
  return new Scalar(text, value, differsInSpring ? DIFFERS_IN_SPRING : undefined);
}

/** Whether unquoted text may mean more than text, to us or to Spring. */
export function isSpecial(text: string): boolean {
  if (text.startsWith('${')) return true;
  return text.length <= MAX_NUMBER_LENGTH && (/^[-+.\d]/.test(text) || NULL.test(text) || BOOLEAN.test(text));
}

/** Whether Java prints a number just as it was typed. */
export function survivesJava(numeral: string): boolean {
  if (/^(?:0|-?[1-9]\d*)$/.test(numeral)) return true;
  const value = Number(numeral);
  const isPrintedPlainly = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7);
  return isPrintedPlainly && numeral === (Number.isInteger(value) ? `${value}.0` : `${value}`);
}

export function plainScalar(text: string): Scalar {
  if (text.startsWith('${')) return new Scalar(text, text, UNQUOTED);
  if (NULL.test(text)) return EMPTY;
  if (BOOLEAN.test(text)) return toScalar(text, toBoolean(text), text !== 'true' && text !== 'false');
  const value = DECIMAL.test(text) ? exactNumber(text) : undefined;
  return toScalar(text, value ?? text, !survivesJava(text) && SPRING_NUMBERS.some((form) => form.test(text)));
}

/** `!!int "42"` and the like. `undefined` when the text is not of that type. */
export function taggedScalar(tag: string, text: string): Scalar | undefined {
  if (tag === 'null') return EMPTY;
  if (tag === 'timestamp' || tag === 'binary') return new Scalar(text);
  const value = tag === 'bool' ? toBoolean(text) : (toNumber(text) ?? (DECIMAL.test(text) ? text : undefined));
  const differs =
    tag === 'float' ? !text.includes('.') || !survivesJava(text) : plainScalar(text).traits.differsInSpring;
  return value === undefined ? undefined : toScalar(text, value, differs === true);
}
