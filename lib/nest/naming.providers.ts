import type { Provider } from '@nestjs/common';
import { Balancers } from '../balancer/balancers.js';
import { InstanceRegistry } from '../naming/instance-registry.js';
import { NamingService } from '../naming/naming.service.js';
import { ServiceDirectory } from '../naming/service-directory.js';
import { Transport } from '../transport/transport.js';
import { provide } from './provide.js';

export function namingProviders(name?: string): Provider[] {
  return [
    provide(name, InstanceRegistry, [Transport], ({ lifetime, log }, transport) =>
      lifetime.own(new InstanceRegistry(transport.naming, log)),
    ),

    provide(name, ServiceDirectory, [Transport], async ({ settings, lifetime, cache, log }, transport) => {
      const directory = lifetime.own(new ServiceDirectory(transport.naming, settings.naming, cache, log));
      // A switch that is already on must hold for the first lookup too.
      await directory.failover.check();
      return directory;
    }),

    provide(name, Balancers, [ServiceDirectory], ({ settings, lifetime, log }, directory) =>
      lifetime.own(new Balancers(directory, settings.naming, log)),
    ),

    provide(
      name,
      NamingService,
      [InstanceRegistry, ServiceDirectory, Transport, Balancers],
      ({ settings }, registry, directory, transport, balancers) =>
        new NamingService(registry, directory, transport.naming, settings.naming, balancers),
    ),
  ];
}
