import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';

export const DEFAULT_NAMESPACE = 'public';
export const DEFAULT_GROUP = 'DEFAULT_GROUP';
export const DEFAULT_CLUSTER = 'DEFAULT';

/** Servers spell the default namespace as absent, null, empty or `public`. Inside this library it is `public`. */
export function normalizeNamespace(namespace: string | null | undefined): string {
  return namespace || DEFAULT_NAMESPACE;
}

/** The `tenant` of a config request. Nacos 2.x keeps `public` apart from the default there; all take the empty text. */
export function tenantOf(namespace: string): string {
  return namespace === DEFAULT_NAMESPACE ? '' : namespace;
}

/**
 * Control characters separate the entries of a long poll and the lines of a log, and half a surrogate pair has no UTF-8
 * form. Nacos trims a name over HTTP but not over gRPC, so white space at either end would make two names of one.
 */
const UNSAFE_IN_ANY_NAME = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]|^\s|\s$/u;

/** `/` separates the parts of a document's id. Nacos URL-decodes a long poll twice, which changes the others. */
const DOCUMENT_NAME = { unsafe: /[/%+\s]/, rule: 'white space, /, % or +' };

/**
 * Only what we cannot send or keep apart. The server judges the rest, because its rules differ between versions and
 * an operator can switch them off. So a name that passes may be long and hold any letter: escape it in a path or header.
 */
const NAME_RULES = {
  namespace: DOCUMENT_NAME,
  dataId: DOCUMENT_NAME,
  // A service's id is `group@@service`, and an instance's is `ip#port#cluster`. Commas separate clusters in a query.
  group: { unsafe: /[/%+\s]|@@|@$/, rule: 'white space, /, %, +, @@ or final @' },
  service: { unsafe: /@@/, rule: '@@ or white space at either end' },
  cluster: { unsafe: /[,#]|@@/, rule: 'comma, #, @@ or white space at either end' },
  tag: { unsafe: /[\s,]/, rule: 'white space or comma' },
  ip: { unsafe: /[\s#]/, rule: 'white space or #' },
} as const;

export type NameKind = keyof typeof NAME_RULES;

/** The rule that the name breaks, if any. */
export function nameProblem(kind: NameKind, name: unknown): string | undefined {
  const { unsafe, rule } = NAME_RULES[kind];
  if (typeof name !== 'string' || name === '') return 'must be text that is not empty';
  return UNSAFE_IN_ANY_NAME.test(name) || unsafe.test(name)
    ? `must be text with no control character, ${rule}`
    : undefined;
}

export function checkName(kind: NameKind, name: string): string {
  const problem = nameProblem(kind, name);
  if (problem) throw new NacosError('INVALID_ARGUMENT', `The ${kind} ${quote(`${name}`)} ${problem}.`);
  return name;
}

/** The group of the documents behind elections and locks. Whatever copies or deletes documents must leave it alone. */
export const LEASE_GROUP = 'NACOS_NEST_LEASES';

/** Whether the name matches a pattern in which `*` stands for any text. No regular expression, which could backtrack. */
export function matchesPattern(name: string, pattern: string): boolean {
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of rest) {
    const index = name.indexOf(part, position);
    if (index < 0) return false;
    position = index + part.length;
  }
  return name.length - last.length >= position && name.endsWith(last);
}
