import { DiscoveryService, type ModulesContainer } from '@nestjs/core';

/** What `DiscoveryService` gives for each provider. */
export type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];
export type Module = NonNullable<Wrapper['host']>;

/** The providers and controllers of the app, or of some of its modules, with their guards, pipes and interceptors. */
export function wrappersIn(modules: ModulesContainer, only?: Module[]): Wrapper[] {
  const discovery = new DiscoveryService(modules);
  const hosts = [...discovery.getProviders({}, only), ...discovery.getControllers({}, only)];
  return [...new Set(hosts.flatMap((host) => [host, ...(host.getEnhancersMetadata() ?? [])]))];
}

/** The objects that live as long as the app does. */
export function listInstances(wrappers: readonly Wrapper[]): object[] {
  return wrappers
    .filter((wrapper) => wrapper.isDependencyTreeStatic())
    .flatMap((wrapper): unknown[] =>
      wrapper.isTransient ? wrapper.getStaticTransientInstances().map((host) => host?.instance) : [wrapper.instance],
    )
    .filter((instance): instance is object => typeof instance === 'object' && instance !== null);
}
