import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import { limitError, MAX_DEPTH, MAX_EXPANDED_LENGTH, MAX_VALUE_LENGTH } from '../limits.js';
import type { ConfigNode } from './config-node.js';
import { namesOf } from './key-path.js';
import type { RandomValues } from './random-values.js';
import { Scalar } from './scalar.js';

/** What placeholders can name besides keys. */
export interface Surroundings {
  /** The environment and `spring.application.name`, by exact name. They come before keys, as in Spring. */
  readonly variables: ReadonlyMap<string, string>;
  readonly random: RandomValues;
}

/** Spring relaxes only a name in this form. That is why `port: ${PORT:8080}` is no cycle. */
const CANONICAL_NAME = /^[^A-Z_]*$/;
/** Stands for a value while it is being expanded, and for good if it leads back to itself. */
const CYCLIC = new Scalar('');

/** Expands every `${name:default}` of a merged tree, once and at once, so that a bomb is refused before it is live. */
export class Placeholders {
  private readonly expanded = new Map<Scalar, Scalar>();
  private totalLength = 0;
  private key = '';

  constructor(
    private readonly root: ConfigNode,
    /** Lowest first. */
    private readonly layers: readonly ConfigNode[],
    private readonly surroundings: Surroundings,
  ) {
    root.forEachScalar((scalar, key) => {
      if (!scalar.text.includes('${')) return;
      this.key = key;
      this.totalLength += this.expandScalar(scalar, key, 0).text.length;
      if (this.totalLength > MAX_EXPANDED_LENGTH) throw this.pastLimit('expansion');
    });
  }

  /** `undefined` for a value that is part of a cycle, or leads into one. */
  tryResolve(scalar: Scalar): Scalar | undefined {
    const expanded = this.expanded.get(scalar) ?? scalar;
    return expanded === CYCLIC ? undefined : expanded;
  }

  resolve(scalar: Scalar, key: string): Scalar {
    const expanded = this.tryResolve(scalar);
    if (!expanded) throw new NacosError('VALUE_INVALID', `The placeholders of the key ${quote(key)} form a cycle.`);
    return expanded;
  }

  private expandScalar(scalar: Scalar, key: string, depth: number): Scalar {
    let expanded = this.expanded.get(scalar);
    if (expanded) return expanded;
    if (!scalar.text.includes('${')) return scalar;
    this.expanded.set(scalar, CYCLIC);
    const text = this.expand(scalar.text, key, depth);
    expanded = text === undefined ? CYCLIC : new Scalar(text, text, scalar.traits);
    this.expanded.set(scalar, expanded);
    return expanded;
  }

  /** `undefined` when it meets a cycle. */
  private expand(text: string, key: string, depth: number): string | undefined {
    let result = '';
    let done = 0;
    for (let start = text.indexOf('${'); start !== -1; start = text.indexOf('${', done)) {
      if (depth >= MAX_DEPTH) throw this.pastLimit('depth');
      const { colon, end } = scanPlaceholder(text, start);
      if (end === undefined) break;
      const name = this.expand(text.slice(start + 2, colon ?? end), key, depth + 1);
      if (name === undefined) return undefined;
      const found = this.lookUp(name, `${key} ${start}`, depth + 1);
      if (found === CYCLIC) return undefined;
      const value =
        found?.text ??
        (colon === undefined ? text.slice(start, end + 1) : this.expand(text.slice(colon + 1, end), key, depth + 1));
      if (value === undefined) return undefined;
      result += text.slice(done, start) + value;
      done = end + 1;
      if (result.length > MAX_VALUE_LENGTH) throw this.pastLimit('value');
    }
    result += text.slice(done);
    if (result.length > MAX_VALUE_LENGTH) throw this.pastLimit('value');
    return result;
  }

  private lookUp(name: string, use: string, depth: number): Scalar | undefined {
    // A name can be built from values, and reading it costs as much as it is long.
    this.totalLength += name.length;
    if (this.totalLength > MAX_EXPANDED_LENGTH) throw this.pastLimit('expansion');
    const given = this.surroundings.variables.get(name) ?? this.surroundings.random.get(name, use);
    if (given !== undefined) return new Scalar(given);
    const names = namesOf(name);
    const isSpeltSo = CANONICAL_NAME.test(name) || this.layers.some((layer) => layer.findExactly(names));
    const scalar = isSpeltSo ? this.root.find(names)?.scalar : undefined;
    return scalar && this.expandScalar(scalar, name, depth);
  }

  private pastLimit(limit: 'depth' | 'value' | 'expansion'): NacosError {
    return limitError(`The key ${quote(this.key)}`, limit);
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
