import { Logger, Module, type Provider } from '@nestjs/common';
import { HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { EMPTY } from 'rxjs';
import { getNacosToken } from './nacos-token.js';
import { InstanceRegistry } from '../naming/instance-registry.js';
import { HostApp } from './host/host-app.js';
import type { Microservice } from './host/microservice.js';
import { NacosRegistration } from '../registration/nacos-registration.js';
import { Registrar } from '../registration/registrar.js';
import { ServerListManager } from '../server-list/server-list.manager.js';
import { Transport } from '../transport/transport.js';
import { ModuleContext } from './module-context.js';

/** Static, so that an app has one however many `NacosModule`s import it. */
@Module({
  providers: [{ provide: HostApp, inject: [HttpAdapterHost, ModulesContainer], useFactory: createHostApp }],
  exports: [HostApp],
})
export class NacosHostModule {}

function createHostApp(adapterHost: HttpAdapterHost, modules: ModulesContainer): HostApp {
  // Nest tears modules down by their distance from the root, and no documented hook comes before the root's own.
  for (const module of modules.values()) if (module.metatype === NacosHostModule) module.distance = -1;
  // Early releases of Nest 11 have no such registry.
  return new HostApp(adapterHost, modules.getRpcTargetRegistry?.<Microservice>() ?? EMPTY, new Logger('Nacos'));
}

export function registrationProviders(name?: string): Provider[] {
  const own = [ModuleContext, InstanceRegistry, ServerListManager, Transport].map((type) =>
    getNacosToken<unknown>(type, name),
  );
  return [
    {
      provide: getNacosToken(Registrar, name),
      inject: [HostApp, ...own],
      useFactory: (
        host: HostApp,
        { settings, lifetime, log }: ModuleContext,
        registry: InstanceRegistry,
        servers: ServerListManager,
        { naming: { connection } }: Transport,
      ) => lifetime.own(new Registrar(settings.registration, { name, host, registry, connection, servers, log })),
    },
    {
      provide: getNacosToken(NacosRegistration, name),
      inject: [getNacosToken(Registrar, name), HostApp],
      useFactory: (registrar: Registrar, host: HostApp) => new NacosRegistration(registrar, host),
    },
  ];
}
