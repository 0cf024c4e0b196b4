import type { InjectionToken, Type } from '@nestjs/common';
import { getOrCreate } from '../common/get-or-create.js';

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
  const byName = getOrCreate(tokens, type, () => new Map<string, symbol>());
  return getOrCreate(byName, name, () => Symbol(`${type.name} of NacosModule "${name}"`));
}
