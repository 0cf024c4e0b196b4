import type { YAMLException } from 'js-yaml';
import type { NacosError } from '../../common/nacos.error.js';
import { limitError } from '../limits.js';
import { relax } from '../values/key-path.js';
import { errorAt, linesAround, startOfLine, syntaxError } from './syntax-error.js';

// Mistakes that YAML reads as something else, or reports without their cause.

const INVISIBLE = String.raw`\u00a0\u2000-\u200b\u202f\u2060\ufeff`;
const ANY_LOOKALIKE = new RegExp(String.raw`[${INVISIBLE}\u3000\uff1a]`);
/** Each form ends with a character that looks like syntax, and that YAML takes for text. */
const LOOKALIKE_SYNTAX = new RegExp(
  [
    String.raw`^[ \t-]*[${INVISIBLE}\u3000]`,
    String.raw`^[ \t]*(?:- +)?[^\s#:]+(?::? *[${INVISIBLE}](?=:)|: *[${INVISIBLE}]|:\u3000)`,
    String.raw`^[ \t]*[\w.-]+\uff1a`,
    String.raw`^[^#\n]*[${INVISIBLE}](?= *(?:#|$))`,
  ].join('|'),
  'gm',
);

/** Finds lookalikes of a space or a colon. They do no harm inside quotes and block scalars, which the parser reports. */
export class Lookalikes {
  private readonly offsets: number[];
  private next = 0;
  private harmful?: number;

  constructor(private readonly text: string) {
    const matches = ANY_LOOKALIKE.test(text) ? text.matchAll(LOOKALIKE_SYNTAX) : [];
    this.offsets = Array.from(matches, (match) => match.index + match[0].length - 1);
  }

  /** Ranges must come in the order of the text. */
  allowBetween(start: number, end: number): void {
    for (; this.next < this.offsets.length && this.offsets[this.next]! < end; this.next++) {
      if (this.offsets[this.next]! < start) this.harmful ??= this.offsets[this.next];
    }
  }

  /** The error for the first harmful one, up to the line on which the parser stopped. */
  error(subject: string, stoppedAt = Infinity): NacosError | undefined {
    const offset = this.harmful ?? this.offsets[this.next];
    if (offset === undefined || startOfLine(this.text, offset) > stoppedAt) return undefined;
    const cause =
      this.text[offset] === '：'
        ? 'this is a full-width colon. Type a plain colon and a space'
        : 'this is a no-break space, or another special space, as copied from a web page. Use plain spaces';
    return errorAt(subject, this.text, offset, cause);
  }
}

const PROPERTY_LINE = /^[ \t]*(?:export )?[\w.[\]-]+ ?=/m;
const COLON_WITHOUT_SPACE = /^[ \t]*[\p{L}\p{N}_.-]+:\S/mu;

function likelyCause(lines: string): string | undefined {
  if (PROPERTY_LINE.test(lines)) {
    return 'YAML needs "key: value", not "key=value". If it is a properties document, give it that extension or type';
  }
  return COLON_WITHOUT_SPACE.test(lines) ? 'In YAML, a colon needs a space after it' : undefined;
}

/** As a layer, a part that is only text would take the place of all real keys. */
export function onlyTextError(subject: string, text: string, partText: string): NacosError {
  const firstWord = partText.trim().split(/\s/, 1)[0]!;
  const offset = Math.max(0, `\n${text}`.indexOf(`\n${firstWord}`));
  const cause = likelyCause(partText) ?? 'If it is in another format, give it that extension or type';
  return syntaxError(subject, text, offset, `read as YAML, it is one piece of text with no keys. ${cause}`);
}

/** `limit:6` or `limit = 6` among the words of a text, but not the scheme of a URL. */
const MISTYPED_ENTRY = /(?<=^| )[\p{L}_][\p{L}\p{N}_.-]*(?=:(?!\/\/|\s)| ?=)/gu;

/**
 * Below a key, YAML reads a lone `limit:6` as text. A parser cannot tell that from `localhost:8080`, so the mistake shows
 * only when the app asks for a child of that name.
 */
export function hasMistypedEntry(text: string, name: string): boolean {
  return (text.match(MISTYPED_ENTRY) ?? []).some((key) => relax(key.split('.', 1)[0]!) === relax(name));
}

/** The parser's messages quote tags and aliases, and an unquoted password can look like either. */
export function translate({ reason, mark }: YAMLException, text: string, subject: string): NacosError {
  if (reason.includes('maxDepth')) return limitError(subject, 'depth');
  if (reason.includes('maxTotalMergeKeys')) return limitError(subject, 'keys');
  const atSign = (sign: string, problem: string): NacosError => {
    const offset = Math.max(0, text.lastIndexOf(sign, mark.position));
    return syntaxError(subject, text, offset, `${problem}. Put a value that starts with ${sign} in quotes`);
  };
  if (/\btag\b/.test(reason)) return atSign('!', 'the tag is unknown or does not fit its value');
  if (/^unidentified alias|^name of an alias/.test(reason)) return atSign('*', 'the alias has no anchor');

  const offset = Math.min(mark.position, text.length);
  const cure = cureFor(reason, text, offset);
  return syntaxError(subject, text, offset, cure ? `${reason}. ${cure}` : reason);
}

function cureFor(reason: string, text: string, offset: number): string | undefined {
  const before = text.slice(startOfLine(text, offset), offset);
  if (/[:-] +$/.test(before) && /[@%`]/.test(text[offset] ?? '')) {
    return `Put a value that starts with ${text[offset]} in quotes`;
  }
  if (!reason.includes('flow collection')) return likelyCause(linesAround(text, offset));
  if (before.endsWith('$')) return 'Inside [ ] or { }, put a placeholder in quotes';
  if (before.trim() !== '') return undefined;
  return 'Close the [ or { above or, if its last item goes on in this line, indent the line further than its key';
}
