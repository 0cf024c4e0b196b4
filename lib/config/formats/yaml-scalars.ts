import { toBoolean, toNumber } from '../values/conversions.js';
import { EMPTY, exactNumber, INFERRED, Scalar, UNQUOTED } from '../values/scalar.js';

const NULL = /^(?:~|null|Null|NULL|)$/;
const BOOLEAN = /^(?:true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF|yes|Yes|YES|no|No|NO)$/;
const DECIMAL = /^-?(?:(?:0|[1-9]\d*)(?:\.\d+)?|\.\d+)$/;
/** SnakeYAML takes anything longer for text. */
const MAX_NUMBER_LENGTH = 1024;

/** Whether unquoted text may mean more than text, to us or to Spring. */
export function isSpecial(text: string): boolean {
  if (text.startsWith('${')) return true;
  return text.length <= MAX_NUMBER_LENGTH && (/^[-+.\d]/.test(text) || NULL.test(text) || BOOLEAN.test(text));
}

export function plainScalar(text: string): Scalar {
  if (text.startsWith('${')) return new Scalar(text, text, UNQUOTED);
  if (NULL.test(text)) return EMPTY;
  if (BOOLEAN.test(text)) return new Scalar(text, toBoolean(text), INFERRED);
  return new Scalar(text, DECIMAL.test(text) ? (exactNumber(text) ?? text) : text, INFERRED);
}

/** `!!int "42"` and the like. `undefined` when the text is not of that type. */
export function taggedScalar(tag: string, text: string): Scalar | undefined {
  if (tag === 'null') return EMPTY;
  if (tag === 'timestamp' || tag === 'binary') return new Scalar(text);
  const value = tag === 'bool' ? toBoolean(text) : (toNumber(text) ?? (DECIMAL.test(text) ? text : undefined));
  const traits = tag === 'float' && !text.includes('.') ? { differsInSpring: true } : INFERRED;
  return value === undefined ? undefined : new Scalar(text, value, traits);
}
