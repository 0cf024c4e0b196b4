const WORD = /[\p{L}\p{N}]+/gu;
const MASK = '…';
const MAX_MESSAGE_LENGTH = 300;
/** A shorter text turns up inside unrelated words too often to be masked there. */
const MIN_FRAGMENT_LENGTH = 4;

/**
 * Makes a message from users' code (a schema, a filter, a handler) fit for a log. Such messages like to quote their
 * input, whole or in part, so every word that also occurs in one of `values` is masked.
 */
export function redact(message: string, values: readonly string[]): string {
  let masked = message.slice(0, MAX_MESSAGE_LENGTH);
  for (const value of values) if (value.length >= MIN_FRAGMENT_LENGTH) masked = masked.replaceAll(value, MASK);
  const text = values.join('\n').toLowerCase();
  const isInValues = (word: string): boolean =>
    word.length >= MIN_FRAGMENT_LENGTH
      ? text.includes(word)
      : new RegExp(`(?<![\\p{L}\\p{N}])${word}(?![\\p{L}\\p{N}])`, 'u').test(text);
  return masked.replace(WORD, (word) => (isInValues(word.toLowerCase()) ? MASK : word)).replace(/[\s\p{Cc}]+/gu, ' ');
}
