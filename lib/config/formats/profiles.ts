import { NacosError } from '../../common/nacos.error.js';
import { MAX_DEPTH } from '../limits.js';
import type { ConfigNode } from '../values/config-node.js';
import { toItems } from '../values/conversions.js';

const ACTIVATE = ['spring', 'config', 'activate'];

/** Whether one part of a multi-document text applies. With no active profile, `default` is active. */
export function isActivePart(part: ConfigNode, profiles: readonly string[], subject: string): boolean {
  const platform = part.find([...ACTIVATE, 'on-cloud-platform'])?.scalar?.text;
  if (platform && platform.toLowerCase() !== (process.env.KUBERNETES_SERVICE_HOST ? 'kubernetes' : 'none'))
    return false;

  // `spring.profiles` is the selector of Spring Boot 2.
  const selector = part.find([...ACTIVATE, 'on-profile']) ?? part.find(['spring', 'profiles']);
  const expressions = (selector?.items() ?? [selector]).flatMap((node) => toItems(node?.scalar?.text ?? ''));
  const active = profiles.length > 0 ? profiles : ['default'];
  const results = expressions.map((expression) => matches(expression, active));
  if (results.includes(undefined)) {
    throw new NacosError(
      'DOCUMENT_INVALID',
      `${subject} has a malformed spring.config.activate.on-profile. It takes names, !, and & or | with parentheses.`,
    );
  }
  return results.length === 0 || results.includes(true);
}

/** `undefined` for a malformed expression. As in Spring, `&` and `|` do not mix without parentheses. */
function matches(expression: string, active: readonly string[]): boolean | undefined {
  const tokens = expression
    .split(/([()&|!])/)
    .map((token) => token.trim())
    .filter(Boolean)
    .reverse();
  const operand = (depth: number): boolean | undefined => {
    const token = tokens.pop();
    if (token === undefined || depth > MAX_DEPTH || '&|)'.includes(token)) return undefined;
    if (token !== '!' && token !== '(') return active.includes(token);
    const inner = token === '!' ? operand(depth + 1) : chain(depth + 1);
    if (inner === undefined) return undefined;
    if (token === '!') return !inner;
    return tokens.pop() === ')' ? inner : undefined;
  };
  const chain = (depth: number): boolean | undefined => {
    const operands = [operand(depth)];
    const operator = tokens.at(-1);
    while ((operator === '&' || operator === '|') && tokens.at(-1) === operator) {
      tokens.pop();
      operands.push(operand(depth));
    }
    if (operands.includes(undefined)) return undefined;
    return operator === '&' ? !operands.includes(false) : operands.includes(true);
  };
  const result = chain(0);
  return tokens.length === 0 ? result : undefined;
}
