import { quote } from '../common/log.js';
import { NacosError } from '../common/nacos.error.js';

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

/** What Nacos 2.3 and later accept. One bad name fails a whole batch there, so we check before we send. */
const NAME_RULES = {
  namespace: {
    pattern: /^[\w-]{1,64}$/,
    rule: "must be a namespace's id, not its display name: at most 64 ASCII letters, digits, _ and -",
  },
  dataId: { pattern: /^[\w.:-]{1,256}$/, rule: 'must be 1 to 256 ASCII letters, digits, _ - . and :' },
  group: { pattern: /^[\w.:-]{1,128}$/, rule: 'must be 1 to 128 ASCII letters, digits, _ - . and :' },
  service: {
    pattern: /^(?!@)(?!.*@@)[^\s\p{Cc}\u4e00-\u9fa5]{1,512}$/u,
    rule: 'must be 1 to 512 characters with no leading @, no @@, no white space and no Chinese',
  },
  cluster: { pattern: /^[A-Za-z0-9-]{1,64}$/, rule: 'must be 1 to 64 ASCII letters, digits and -' },
  ip: { pattern: /^[^\s\p{Cc}\u4e00-\u9fa5]{1,128}$/u, rule: 'must be an IP address or a host name' },
} as const;

export type NameKind = keyof typeof NAME_RULES;

/** The rule that the name breaks, if any. */
export function nameProblem(kind: NameKind, name: unknown): string | undefined {
  const { pattern, rule } = NAME_RULES[kind];
  return typeof name === 'string' && pattern.test(name) ? undefined : rule;
}

export function checkName(kind: NameKind, name: string): string {
  const problem = nameProblem(kind, name);
  if (problem) throw new NacosError('INVALID_ARGUMENT', `The ${kind} ${quote(`${name}`)} ${problem}.`);
  return name;
}
