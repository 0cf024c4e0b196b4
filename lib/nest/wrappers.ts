import { DiscoveryService, type ModulesContainer } from '@nestjs/core';
import { NacosError } from '../common/nacos.error.js';

/** What `DiscoveryService` gives for each provider. */
export type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];
export type Module = NonNullable<Wrapper['host']>;

/** The providers and controllers of the app, or of some of its modules, with their guards, pipes and interceptors. */
export function wrappersIn(modules: ModulesContainer, only?: Module[]): Wrapper[] {
  const discovery = new DiscoveryService(modules);
  const hosts = [...discovery.getProviders({}, only), ...discovery.getControllers({}, only)];
  checkSupport(hosts[0]);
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

/** Nest declares these methods, but does not document them. */
function checkSupport(wrapper: Wrapper | undefined): void {
  for (const method of ['getEnhancersMetadata', 'getStaticTransientInstances', 'isDependencyTreeStatic'] as const) {
    if (!wrapper || method in wrapper) continue;
    throw new NacosError('NOT_SUPPORTED', `This release of Nest has no ${method}() on providers. Upgrade nacos-nest.`);
  }
}
