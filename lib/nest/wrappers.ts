import type { ModulesContainer } from '@nestjs/core';

export type Module = ModulesContainer extends Map<string, infer M> ? M : never;

/** What Nest keeps for each provider. */
export type Wrapper = Module['providers'] extends Map<unknown, infer W> ? W : never;

export function wrappersIn(modules: { values(): Iterable<Module> }): Wrapper[] {
  return [...modules.values()].flatMap(({ providers, controllers, injectables }) => [
    ...providers.values(),
    ...controllers.values(),
    ...injectables.values(),
  ]);
}
