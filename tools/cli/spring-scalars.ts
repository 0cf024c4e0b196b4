import type { Scalar } from '../../lib/config/values/scalar.js';

/** What SnakeYAML, and so Spring, takes for a number. Each number of JSON is one of these too. */
const SPRING_NUMBERS = [
  /^[-+]?(?:0b_*[01][01_]*|0_*[0-7][0-7_]*|0|[1-9][\d_]*|0x_*[\da-fA-F][\da-fA-F_]*|[1-9][\d_]*(?::[0-5]?\d)+)$/,
  /^[-+]?(?:\d[\d_]*\.[\d_]*(?:[eE][-+]?\d+)?|\d[\d_]*[eE][-+]?\d+|\.[\d_]+(?:[eE][-+]?\d+)?)$/,
  /^(?:[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/,
];

/** Whether a Spring app reads something else than what was typed. */
export function differsInSpring({ text, value, traits }: Scalar): boolean {
  if (!traits.inferred) return traits.differsInSpring === true;
  if (typeof value === 'boolean') return text !== String(value);
  return !survivesJava(text) && SPRING_NUMBERS.some((form) => form.test(text));
}

/** Whether Java prints a number just as it was typed. */
function survivesJava(numeral: string): boolean {
  if (/^(?:0|-?[1-9]\d*)$/.test(numeral)) return true;
  const value = Number(numeral);
  const isPrintedPlainly = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7);
  return isPrintedPlainly && numeral === (Number.isInteger(value) ? `${value}.0` : `${value}`);
}
