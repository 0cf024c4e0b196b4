import type { InjectionToken, Type } from '@nestjs/common';

/** The injection token of a provider: its class, or, for `NacosModule.forRoot({ name })`, a token for that module. */
export function getNacosToken<T>(
  type: Type<T> | (abstract new (...args: never[]) => T),
  name?: string,
): InjectionToken<T> {
  return name === undefined ? type : Symbol.for(`${type.name} of NacosModule "${name}"`);
}
