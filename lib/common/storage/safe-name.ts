import { hash } from 'node:crypto';

const MAX_READABLE_LENGTH = 60;

/**
 * A file name for any text. The readable part has only characters that every file system takes; the hash keeps apart
 * texts that differ in other characters or in letter case, and rules out `..` and Windows's device names.
 */
export function safeName(text: string): string {
  const readable = text.replace(/[^\w-]/g, '_').slice(0, MAX_READABLE_LENGTH);
  return `${readable}-${hash('sha256', text).slice(0, 16)}`;
}

const PLAIN_NAME = /^(?!(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))\w[\w.-]{0,127}(?<!\.)$/i;

/** For folders that operators type: the text itself where every file system takes it. */
export function plainName(text: string): string {
  return PLAIN_NAME.test(text) ? text : safeName(text);
}
