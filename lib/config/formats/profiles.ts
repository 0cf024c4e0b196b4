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
  const fail = (): never => {
    const cure = 'It takes names, !, and & or | with parentheses.';
    throw new NacosError('DOCUMENT_INVALID', `${subject} has a malformed spring.config.activate.on-profile. ${cure}`);
  };
  return expressions.length === 0 || expressions.map((expression) => matches(expression, active, fail)).includes(true);
}

/** As in Spring, `&` and `|` do not mix without parentheses. */
function matches(expression: string, active: readonly string[], fail: () => never): boolean {
  const tokens = expression
    .split(/([()&|!])/)
    .map((token) => token.trim())
    .filter(Boolean)
    .reverse();
  const operand = (depth: number): boolean => {
    const token = tokens.pop();
    if (token === undefined || depth > MAX_DEPTH || '&|)'.includes(token)) return fail();
    if (token === '!') return !operand(depth + 1);
    return token === '(' ? chain(depth + 1, ')') : active.includes(token);
  };
  const chain = (depth: number, closer?: string): boolean => {
    const operands = [operand(depth)];
    const operator = tokens.at(-1) === '&' ? '&' : '|';
    let next = tokens.pop();
    for (; next === operator; next = tokens.pop()) operands.push(operand(depth));
    if (next !== closer) fail();
    return operator === '&' ? !operands.includes(false) : operands.includes(true);
  };
  return chain(0);
}
