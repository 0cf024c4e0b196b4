import { unescape } from 'node:querystring';

const WORD = /[\p{L}\p{N}]+/gu;
const MASK = '…';
/** Masks with the signs that touch them, which may be part of a password too. Quotes and the end of a phrase stay. */
const MASKED_RUN = /[!#$%&*+/=?@^_~\\-]*…(?:[^\s\p{L}\p{N}…]*…)*[!#$%&*+/=?@^_~\\-]*/gu;
const URL_LOGIN = /(?<=:\/\/)\S+(?=@)/g;
const MAX_MESSAGE_LENGTH = 300;
/** A shorter text turns up inside unrelated words too often to be masked there. */
const MIN_FRAGMENT_LENGTH = 4;
/** Messages are made of these words. Masking one would garble the message, and tell that a value has it. */
const COMMON_WORDS = `a an and at be but for from has in is must no not of on one or than the to too was with
  array boolean error expected failed input invalid number object option received string undefined`.split(/\s+/);

/**
 * Makes a message from users' code (a schema, a filter, a handler) fit for a log. Such messages like to quote their
 * input, whole, in part or encoded, so every word that also occurs in one of `values` is masked. `declared` are texts
 * that come from the code itself, such as the choices of an enum, and those stay.
 */
export function redact(message: string, values: readonly string[], declared: readonly string[] = []): string {
  const harmless = [...COMMON_WORDS, ...declared.map((text) => text.toLowerCase())];
  const harmlessWords = new Set(harmless.flatMap((text) => text.match(WORD) ?? []));
  const harmlessText = harmless.join('\n');
  const secrets = values
    .flatMap((value) => (value.includes('%') ? [value, unescape(value)] : value))
    .filter((value) => !harmlessText.includes(value.toLowerCase()));
  const maskWhole = (text: string): string =>
    secrets.reduce(
      (masked, value) => (value.length < MIN_FRAGMENT_LENGTH ? masked : masked.replaceAll(value, MASK)),
      text,
    );

  const all = values.concat(secrets).join('\n').toLowerCase();
  const isInValues = (word: string): boolean =>
    word.length >= MIN_FRAGMENT_LENGTH
      ? all.includes(word)
      : new RegExp(`(?<![\\p{L}\\p{N}])${word}(?![\\p{L}\\p{N}])`, 'u').test(all);
  const maskWord = (word: string): string =>
    !harmlessWords.has(word.toLowerCase()) && isInValues(word.toLowerCase()) ? MASK : word;
  // It is cut to its length last, so that a cut does not split a value that would have been found whole.
  const start = message.slice(0, 4 * MAX_MESSAGE_LENGTH).replace(URL_LOGIN, MASK);
  return maskWhole(unescape(maskWhole(start)))
    .replace(WORD, maskWord)
    .replace(MASKED_RUN, MASK)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .slice(0, MAX_MESSAGE_LENGTH);
}
