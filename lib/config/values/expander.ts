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
export class Failure {
  constructor(readonly describe: (key: string) => string) {}
}

export const CYCLE = new Failure((key) => `The placeholders of the key ${key} form a cycle.`);
const ENCRYPTED = new Failure((key) => `The key ${key} needs an encrypted value, ENC(…). Set config.decrypt.`);

function unresolved(placeholder: string): Failure {
  return new Failure(
    (key) =>
      `The key ${key} needs the placeholder ${quote(placeholder)}, which resolves to nothing. Set that variable or key, ` +
      'or give a default, as in ${NAME:default}. To keep it as text, write \\${ or list the key in config.literal.',
  );
}

/** A key that a placeholder asked for, and what it found there. */
export interface Reference {
  readonly name: string;
  readonly path: KeyPath;
  readonly scalar: Scalar | undefined;
}

/** What became of one value with placeholders or a secret, and all that this depends on. */
export interface Expansion {
  readonly key: string;
  readonly path: KeyPath;
  readonly references: Reference[];
  readonly ciphertexts: string[];
  result: Scalar | Failure;
  /** What it counts towards the limit for all text. */
  length: number;
}

export function needsExpansion({ text }: Scalar): boolean {
  return text.includes('${') || ciphertextIn(text) !== undefined;
}

/** Spring relaxes only a name in this form. That is why `port: ${PORT:8080}` is no cycle. */
const CANONICAL_NAME = /^[^A-Z_]*$/;

/** Expands `${name:default}` and `ENC(…)` against one merged tree. */
export class Expander {
  /** Each comes after those that it depends on. */
  readonly expansions = new Map<Scalar, Expansion>();
  /** Values that a higher layer hides, and that only its placeholder has reached. */
  readonly hidden = new Set<Scalar>();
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

  /** Takes over what an earlier tree has worked out. */
  keep(scalar: Scalar, expansion: Expansion): void {
    this.expansions.set(scalar, expansion);
    this.totalLength += expansion.length;
  }

  expand(scalar: Scalar, key: string, depth = 0): Scalar | Failure {
    const known = this.expansions.get(scalar);
    if (known) return known.result;
    if (!needsExpansion(scalar)) return scalar;
    if (this.open.has(scalar)) return CYCLE;
    const expansion: Expansion = { key, path: pathOf(key), references: [], ciphertexts: [], result: scalar, length: 0 };
    this.open.set(scalar, expansion);
    expansion.result = this.expandValue(scalar, expansion, depth);
    if (expansion.result instanceof Scalar) this.count(expansion, expansion.result.text.length);
    this.open.delete(scalar);
    this.expansions.set(scalar, expansion);
    return expansion.result;
  }

  /** The value of the key that a placeholder names. `user` is the value that has the placeholder, at `userPath`. */
  findKey({ name, path }: Omit<Reference, 'scalar'>, user: Scalar, userPath: KeyPath): Scalar | undefined {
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

  private expandValue(scalar: Scalar, expansion: Expansion, depth: number): Scalar | Failure {
    const { traits } = scalar;
    const isBelow = (prefix: KeyPath): boolean => prefix.every((name, index) => name === expansion.path[index]);
    const isLiteral = traits.literal === true || this.context.literal.some(isBelow);
    const expanded = isLiteral ? scalar.text : this.expandText(scalar.text, scalar, depth);
    const text = this.decrypt(expanded, expansion);
    if (text instanceof Failure) return text;
    if (!traits.unquoted) return new Scalar(text, text, traits);
    // `a: ${b}` is the same boolean as `b: off`.
    const source = expansion.references.findLast((reference) => reference.scalar?.text === text)?.scalar;
    return typeof source?.value === 'boolean' ? new Scalar(text, source.value, traits) : unquotedScalar(text, traits);
  }

  private expandText(text: string, user: Scalar, depth: number): string | Failure {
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
      const name = this.expandText(text.slice(start + 2, colon ?? end), user, depth + 1);
      if (name instanceof Failure) return name;
      const value =
        this.lookUp(name, user, start, depth + 1) ??
        (colon === undefined
          ? unresolved(text.slice(start, end + 1))
          : this.expandDefault(text.slice(colon + 1, end), user, depth + 1));
      if (value instanceof Failure) return value;
      result += text.slice(done, start) + value;
      done = end + 1;
      if (result.length > MAX_VALUE_LENGTH) throw this.pastLimit('value');
    }
    result += text.slice(done);
    if (result.length > MAX_VALUE_LENGTH) throw this.pastLimit('value');
    return result;
  }

  private expandDefault(text: string, user: Scalar, depth: number): string | Failure {
    return this.decrypt(this.expandText(text, user, depth), this.open.get(user)!);
  }

  private lookUp(name: string, user: Scalar, offset: number, depth: number): string | Failure | undefined {
    const { variables, random, builtIn } = this.context;
    const expansion = this.open.get(user)!;
    // A name can be built from values, and reading it costs as much as it is long.
    this.count(expansion, name.length);
    const variable = variables.get(name);
    if (variable !== undefined) return this.decrypt(variable, expansion);
    const generated = name.startsWith('random.')
      ? random.get(name, `${expansion.path.join('.')} ${offset}`)
      : undefined;
    if (generated !== undefined) return generated;

    const path = pathOf(name);
    const scalar = this.findKey({ name, path }, user, expansion.path);
    expansion.references.push({ name, path, scalar });
    if (!scalar) return builtIn(name);
    if (scalar === user) return builtIn(name) ?? CYCLE;
    const value = this.expand(scalar, name, depth);
    if (!CANONICAL_NAME.test(name) && isSamePath(path, expansion.path)) this.hidden.add(scalar);
    return value instanceof Failure ? value : value.text;
  }

  private decrypt(text: string | Failure, expansion: Expansion): string | Failure {
    const ciphertext = text instanceof Failure ? undefined : ciphertextIn(text);
    if (ciphertext === undefined) return text;
    expansion.ciphertexts.push(ciphertext);
    return this.context.plainTexts.get(ciphertext) ?? ENCRYPTED;
  }

  private count(expansion: Expansion, length: number): void {
    expansion.length += length;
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
