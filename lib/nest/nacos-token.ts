import type { InjectionToken, Type } from '@nestjs/common';

export interface ModuleChoice {
  /** The `name` of the `NacosModule` to use. Default: the one with no name. */
  module?: string;
}

/** By class, not by its name, which a minifier may give to several. */
const tokens = new WeakMap<object, Map<string, symbol>>();

/** The injection token of a provider: its class, or, for `NacosModule.forRoot({ name })`, a token for that module. */
export function getNacosToken<T>(
  type: Type<T> | (abstract new (...args: never[]) => T),
  name?: string,
): InjectionToken<T> {
  if (name === undefined) return type;
  const byName = tokens.get(type) ?? new Map<string, symbol>();
  const token = byName.get(name) ?? Symbol(`${type.name} of NacosModule "${name}"`);
  tokens.set(type, byName.set(name, token));
  return token;
}
