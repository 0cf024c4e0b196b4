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

/** The objects that live as long as the app does. */
export function instancesOf(wrappers: readonly Wrapper[]): object[] {
  return wrappers
    .filter((wrapper) => wrapper.isDependencyTreeStatic())
    .flatMap((wrapper): unknown[] =>
      wrapper.isTransient ? wrapper.getStaticTransientInstances().map((host) => host?.instance) : [wrapper.instance],
    )
    .filter((instance): instance is object => typeof instance === 'object' && instance !== null);
}
