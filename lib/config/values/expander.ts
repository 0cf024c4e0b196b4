import { quote } from '../../common/log.js';
import { limitError, MAX_DEPTH, MAX_EXPANDED_LENGTH, MAX_VALUE_LENGTH } from '../limits.js';
import { ciphertextIn } from '../secrets/plain-texts.js';
import type { ConfigNode } from './config-node.js';
import { isSamePath, type KeyPath, namesOf, pathOf } from './key-path.js';
import type { RandomValues } from './random-values.js';
import { Scalar, unquotedScalar } from './scalar.js';

/** What placeholders can name besides keys, and what decides how they expand. */
export interface PlaceholderContext {
  /** The environment and `spring.application.name`, by exact name. They come before keys, as in Spring. */
  readonly variables: ReadonlyMap<string, string>;
  /** Names such as `user.home`. They come after keys. */
  readonly builtIn: (name: string) => string | undefined;
  readonly random: RandomValues;
  /** The prefixes of `config.literal`. */
  readonly literal: readonly KeyPath[];
  /** The plain text of each ciphertext that has been decrypted. */
  readonly plainTexts: ReadonlyMap<string, string>;
}

/** Why a key has no value. */
export class Unresolved {
  constructor(readonly describe: (key: string) => string) {}
}

const CYCLE = new Unresolved((key) => `The placeholders of the key ${key} form a cycle.`);
const ENCRYPTED = new Unresolved((key) => `The key ${key} needs an encrypted value, ENC(…). Set config.decrypt.`);

/** A name is told only if its placeholder is the whole value. In `p$a${ss}` it may be a part of a password. */
function missing(name: string, user: Scalar, userKey: string): Unresolved {
  const isWhole = user.text.startsWith('${') && scanPlaceholder(user.text, 0).end === user.text.length - 1;
  const placeholder = isWhole ? `the placeholder ${quote(`\${${name}}`)}` : `a placeholder in ${quote(userKey)}`;
  return new Unresolved(
    (key) =>
      `The key ${key} needs ${placeholder}, which resolves to nothing. Set that variable or key, ` +
      'or give a default, as in ${NAME:default}. To keep it as text, write \\${ or list the key in config.literal.',
  );
}

/** What became of one value with placeholders or a secret. */
export interface Expansion {
  readonly key: string;
  readonly path: KeyPath;
  readonly ciphertexts: string[];
  result: Scalar | Unresolved;
  /** The last boolean that one of its placeholders found. */
  flag?: Scalar;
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
  /** The values that are being expanded, outermost first. */
  private readonly open = new Map<Scalar, Expansion>();
  /** Many placeholders often name the same key. */
  private readonly winners = new Map<string, Scalar | undefined>();
  private totalLength = 0;

  constructor(
    private readonly root: ConfigNode,
    /** Lowest first. */
    private readonly layers: readonly ConfigNode[],
    private readonly context: PlaceholderContext,
  ) {}

  expand(scalar: Scalar, key: string, depth = 0): Scalar | Unresolved {
    const known = this.expansions.get(scalar);
    if (known) return known.result;
    if (!needsExpansion(scalar)) return scalar;
    if (this.open.has(scalar)) return CYCLE;
    const expansion: Expansion = { key, path: pathOf(key), ciphertexts: [], result: scalar };
    this.open.set(scalar, expansion);
    this.countName(key, expansion.path);
    expansion.result = this.expandValue(scalar, expansion, depth);
    if (expansion.result instanceof Scalar) this.count(expansion.result.text.length);
    this.open.delete(scalar);
    this.expansions.set(scalar, expansion);
    return expansion.result;
  }

  /** The value of the key that a placeholder names. `user` is the value that has the placeholder, at `userPath`. */
  private findKey(name: string, path: KeyPath, user: Scalar, userPath: KeyPath): Scalar | undefined {
    if (!this.winners.has(name)) this.winners.set(name, this.root.find(namesOf(name))?.scalar);
    const winner = this.winners.get(name);
    if (!winner || CANONICAL_NAME.test(name)) return winner;
    const names = namesOf(name);
    const exact = this.layers.map((layer) => layer.findExactly(names));
    if (!isSamePath(path, userPath)) return exact.some(Boolean) ? winner : undefined;
    // `port: ${PORT}` means the `PORT` of a `.env` file below, which has merged with `port`.
    const own = exact.findIndex((node) => node?.scalar === user);
    return exact.slice(0, own === -1 ? undefined : own).findLast((node) => node?.scalar)?.scalar;
  }

  private expandValue(scalar: Scalar, expansion: Expansion, depth: number): Scalar | Unresolved {
    const { traits } = scalar;
    const isBelow = (prefix: KeyPath): boolean => prefix.every((name, index) => name === expansion.path[index]);
    const isLiteral = traits.literal === true || this.context.literal.some(isBelow);
    const expanded = isLiteral ? scalar.text : this.expandText(scalar.text, scalar, depth);
    const text = this.decrypt(expanded, expansion);
    if (text instanceof Unresolved) return text;
    if (!traits.unquoted) return new Scalar(text, text, traits);
    // `a: ${b}` is the same boolean as `b: off`.
    return expansion.flag?.text === text
      ? new Scalar(text, expansion.flag.value, traits)
      : unquotedScalar(text, traits);
  }

  private expandText(text: string, user: Scalar, depth: number): string | Unresolved {
    let result = '';
    let done = 0;
    for (let start = text.indexOf('${'); start !== -1; start = text.indexOf('${', done)) {
      if (text[start - 1] === '\\') {
        result += `${text.slice(done, start - 1)}\${`;
        done = start + 2;
        continue;
      }
      if (depth >= MAX_DEPTH) throw this.pastLimit('depth');
      const { colon, end } = scanPlaceholder(text, start);
      if (end === undefined) break;
      const value = this.expandPlaceholder(
        text.slice(start + 2, end),
        colon && colon - start - 2,
        user,
        start,
        depth + 1,
      );
      if (value instanceof Unresolved) return value;
      result += text.slice(done, start) + value;
      done = end + 1;
      if (result.length > MAX_VALUE_LENGTH) throw this.pastLimit('value');
    }
    result += text.slice(done);
    if (result.length > MAX_VALUE_LENGTH) throw this.pastLimit('value');
    return result;
  }

  /** `body` is the text between the braces, and `colon` the place where its default starts. */
  private expandPlaceholder(
    body: string,
    colon: number | undefined,
    user: Scalar,
    offset: number,
    depth: number,
  ): string | Unresolved {
    const expansion = this.open.get(user)!;
    const expandRest = (start: number): string | Unresolved =>
      this.decrypt(this.expandText(body.slice(start), user, depth), expansion);
    const [head, variable, emptyIsUnset, operator] = (user.traits.shell && SHELL_FORM.exec(body)) || [];
    const typedName = variable ?? body.slice(0, colon);
    const name = this.expandText(typedName, user, depth);
    if (name instanceof Unresolved) return name;
    const found = this.lookUp(name, user, offset, depth);
    if (found instanceof Unresolved) return found;
    if (head === undefined) {
      if (found !== undefined) return found;
      // In `${host-http://db}`, a shell would not take the colon for the start of a default.
      const isAmbiguous = user.traits.shell && /^\w+-/.test(name);
      return colon === undefined || isAmbiguous ? missing(typedName, user, expansion.key) : expandRest(colon + 1);
    }
    const isSet = found !== undefined && !(emptyIsUnset && found === '');
    if (operator === '+') return isSet ? expandRest(head.length) : '';
    if (isSet) return found;
    return operator === '?' ? missing(typedName, user, expansion.key) : expandRest(head.length);
  }

  private lookUp(name: string, user: Scalar, offset: number, depth: number): string | Unresolved | undefined {
    const { variables, random, builtIn } = this.context;
    const expansion = this.open.get(user)!;
    const path = pathOf(name);
    this.countName(name, path);
    const variable = variables.get(name);
    if (variable !== undefined) return this.decrypt(variable, expansion);
    const generated = name.startsWith('random.')
      ? random.get(name, `${expansion.path.join('.')} ${offset}`)
      : undefined;
    if (generated !== undefined) return generated;

    const scalar = this.findKey(name, path, user, expansion.path);
    if (typeof scalar?.value === 'boolean') expansion.flag = scalar;
    if (!scalar) return builtIn(name);
    if (scalar === user) return builtIn(name) ?? CYCLE;
    const value = this.expand(scalar, name, depth);
    return value instanceof Unresolved ? value : value.text;
  }

  private decrypt(text: string | Unresolved, expansion: Expansion): string | Unresolved {
    const ciphertext = text instanceof Unresolved ? undefined : ciphertextIn(text);
    if (ciphertext === undefined) return text;
    expansion.ciphertexts.push(ciphertext);
    return this.context.plainTexts.get(ciphertext) ?? ENCRYPTED;
  }

  private countName(name: string, path: KeyPath): void {
    this.count(name.length + BOOKKEEPING_LENGTH * (path.length + 1));
  }

  private count(length: number): void {
    this.totalLength += length;
    if (this.totalLength > MAX_EXPANDED_LENGTH) throw this.pastLimit('expansion');
  }

  private pastLimit(limit: 'depth' | 'value' | 'expansion'): Error {
    const [outermost] = this.open.values();
    return limitError(`The key ${quote(outermost!.key)}`, limit);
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
