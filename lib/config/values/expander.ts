import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../common/log.js';
import { limitError, MAX_DEPTH, MAX_EXPANDED_LENGTH, MAX_VALUE_LENGTH } from '../limits.js';
import { ciphertextIn } from '../secrets/plain-texts.js';
import type { ConfigNode } from './config-node.js';
import { type KeyPath, namesOf, pathOf, startsWith } from './key-path.js';
import { Scalar, unquotedScalar } from './scalar.js';

/** What placeholders can name besides keys, and what decides how they expand. */
export interface PlaceholderContext {
  /** The environment and `spring.application.name`, by exact name. They come before keys, as in Spring. */
  readonly listVariables: () => ReadonlyMap<string, string>;
  /** Names such as `user.home`. They come after keys. */
  readonly builtIn: (name: string) => string | undefined;
  readonly random: (name: string, use: string) => string | undefined;
  /** The prefixes of `config.literal`. */
  readonly literal: readonly KeyPath[];
  /** The plain text of each ciphertext that has been decrypted. */
  readonly plainTexts: ReadonlyMap<string, string>;
}

/** Says why a key has no value. */
type Failure = (key: string) => string;

const CYCLE: Failure = (key) => `The placeholders of the key ${key} form a cycle.`;
const ENCRYPTED: Failure = (key) => `The key ${key} needs an encrypted value, ENC(…). Set config.decrypt.`;

/** A name is told only if its placeholder is the whole value. In `p$a${ss}` it may be a part of a password. */
function missing(name: string, { scalar: { text }, key: user }: Expansion): Failure {
  const isWhole = text.startsWith('${') && scanPlaceholder(text, 0).end === text.length - 1;
  const placeholder = isWhole ? `the placeholder ${quote(`\${${name}}`)}` : `a placeholder in ${quote(user)}`;
  return (key) =>
    `The key ${key} needs ${placeholder}, which resolves to nothing. Set that variable or key, ` +
    'or give a default, as in ${NAME:default}. To keep it as text, write \\${ or list the key in config.literal.';
}

/** What becomes of one value with placeholders or a secret. Once it has ended, it has a result or a failure. */
export interface Expansion {
  readonly scalar: Scalar;
  readonly key: string;
  readonly path: KeyPath;
  readonly ciphertexts: string[];
  result?: Scalar;
  failure?: Failure;
  /** The last boolean that one of its placeholders found. */
  flag?: Scalar;
}

/** Notes the first failure, which ends the expansion. The text that it gives is not used. */
function fail(expansion: Expansion, failure: Failure): string {
  expansion.failure ??= failure;
  return '';
}

export function needsExpansion({ text }: Scalar): boolean {
  return text.includes('${') || ciphertextIn(text) !== undefined;
}

/** Spring relaxes only a name in this form. That is why `port: ${PORT:8080}` is no cycle. */
const CANONICAL_NAME = /^[^A-Z_]*$/;

/** `${NAME:-default}` and the like. Without the colon, only a name in capitals, since `${max-wait}` names a key. */
const SHELL_FORM = /^(\w+(?=:)|[A-Z\d_]+(?=-)|\w+(?=[=?+]))(:?)([-=?+])/;
/** What a placeholder, and each part of its key, count towards the limit for all text. They take memory too. */
const BOOKKEEPING_LENGTH = 64;

/** Expands `${name:default}` and `ENC(…)` against one merged tree. */
export class Expander {
  readonly expansions = new Map<Scalar, Expansion>();
  private variables?: ReadonlyMap<string, string>;
  private outermostKey = '';
  private totalLength = 0;

  constructor(
    private readonly root: ConfigNode,
    /** Lowest first. */
    private readonly layers: readonly ConfigNode[],
    private readonly context: PlaceholderContext,
  ) {}

  expand(scalar: Scalar, key: string, path: KeyPath, depth = 0): Expansion {
    if (this.expansions.has(scalar)) return this.expansions.get(scalar)!;
    const at: Expansion = { scalar, key, path, ciphertexts: [] };
    this.expansions.set(scalar, at);
    if (depth === 0) this.outermostKey = key;
    this.countName(key, path);
    const { traits } = scalar;
    const isLiteral = traits.literal === true || this.context.literal.some((prefix) => startsWith(path, prefix));
    const text = this.decrypt(isLiteral ? scalar.text : this.expandText(scalar.text, at, depth), at);
    if (at.failure) return at;
    this.count(text.length);
    if (!traits.unquoted) at.result = new Scalar(text, text, traits);
    // `a: ${b}` is the same boolean as `b: off`.
    else at.result = at.flag?.text === text ? new Scalar(text, at.flag.value, traits) : unquotedScalar(text, traits);
    return at;
  }

  private expandText(text: string, at: Expansion, depth: number): string {
    let result = '';
    let done = 0;
    for (let start = text.indexOf('${'); start !== -1 && !at.failure; start = text.indexOf('${', done)) {
      if (text[start - 1] === '\\') {
        result += `${text.slice(done, start - 1)}\${`;
        done = start + 2;
        continue;
      }
      if (depth >= MAX_DEPTH) throw this.pastLimit('depth');
      const { end, colon = end } = scanPlaceholder(text, start);
      if (end === undefined) break;
      const body = text.slice(start + 2, end);
      result += text.slice(done, start) + this.expandPlaceholder(body, colon! - start - 2, at, start, depth + 1);
      done = end + 1;
      if (result.length > MAX_VALUE_LENGTH) throw this.pastLimit('value');
    }
    result += text.slice(done);
    if (result.length > MAX_VALUE_LENGTH) throw this.pastLimit('value');
    return result;
  }

  /** `body` is the text between the braces, and `colon` the place in it of the colon before a default, or else its end. */
  private expandPlaceholder(body: string, colon: number, at: Expansion, offset: number, depth: number): string {
    const expandRest = (start: number): string => this.decrypt(this.expandText(body.slice(start), at, depth), at);
    const { shell } = at.scalar.traits;
    const [head, variable, emptyIsUnset, operator] = (shell && SHELL_FORM.exec(body)) || [];
    const typedName = variable ?? body.slice(0, colon);
    const name = this.expandText(typedName, at, depth);
    const found = at.failure ? '' : this.lookUp(name, at, offset, depth);
    if (head === undefined) {
      if (found !== undefined) return found;
      // In `${host-http://db}`, a shell would not take the colon for the start of a default.
      const isAmbiguous = shell && /^\w+-/.test(name);
      return colon === body.length || isAmbiguous ? fail(at, missing(typedName, at)) : expandRest(colon + 1);
    }
    const isSet = found !== undefined && !(emptyIsUnset && found === '');
    if (operator === '+') return isSet ? expandRest(head.length) : '';
    if (isSet) return found;
    return operator === '?' ? fail(at, missing(typedName, at)) : expandRest(head.length);
  }

  private lookUp(name: string, at: Expansion, offset: number, depth: number): string | undefined {
    const { listVariables, random, builtIn } = this.context;
    const path = pathOf(name);
    this.countName(name, path);
    const variable = (this.variables ??= listVariables()).get(name);
    if (variable !== undefined) return this.decrypt(variable, at);
    const generated = name.startsWith('random.') ? random(name, `${at.path.join('.')} ${offset}`) : undefined;
    if (generated !== undefined) return generated;

    const scalar = this.findKey(name, path, at);
    if (typeof scalar?.value === 'boolean') at.flag = scalar;
    if (!scalar) return builtIn(name);
    if (scalar === at.scalar) return builtIn(name) ?? fail(at, CYCLE);
    if (!needsExpansion(scalar)) return scalar.text;
    // One that has neither is still being expanded, so it has led here.
    const { result, failure = CYCLE } = this.expand(scalar, name, path, depth);
    return result?.text ?? fail(at, failure);
  }

  /** The value of the key that a placeholder names. */
  private findKey(name: string, path: KeyPath, at: Expansion): Scalar | undefined {
    const names = namesOf(name);
    const winner = this.root.find(names)?.scalar;
    if (!winner || CANONICAL_NAME.test(name)) return winner;
    const exact = this.layers.map((layer) => layer.findExactly(names));
    if (!isDeepStrictEqual(path, at.path)) return exact.some(Boolean) ? winner : undefined;
    // `port: ${PORT}` means the `PORT` of a `.env` file below, which has merged with `port`.
    const own = exact.findIndex((node) => node?.scalar === at.scalar);
    return exact.slice(0, own === -1 ? undefined : own).findLast((node) => node?.scalar)?.scalar;
  }

  private decrypt(text: string, at: Expansion): string {
    const ciphertext = ciphertextIn(text);
    if (ciphertext === undefined || at.failure) return text;
    at.ciphertexts.push(ciphertext);
    return this.context.plainTexts.get(ciphertext) ?? fail(at, ENCRYPTED);
  }

  private countName(name: string, path: KeyPath): void {
    this.count(name.length + BOOKKEEPING_LENGTH * (path.length + 1));
  }

  private count(length: number): void {
    this.totalLength += length;
    if (this.totalLength > MAX_EXPANDED_LENGTH) throw this.pastLimit('expansion');
  }

  private pastLimit(limit: 'depth' | 'value' | 'expansion'): Error {
    return limitError(`The key ${quote(this.outermostKey)}`, limit);
  }
}

/** Finds the brace that closes the placeholder at `start`, and the first colon that is not inside other braces. */
function scanPlaceholder(text: string, start: number): { colon?: number; end?: number } {
  let colon: number | undefined;
  let open = 0;
  for (let index = start + 2; index < text.length; index++) {
    const character = text[index];
    if (character === '{') open++;
    else if (character === ':' && open === 0) colon ??= index;
    else if (character === '}' && open-- === 0) return { colon, end: index };
  }
  return {};
}
