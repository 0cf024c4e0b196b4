import { Logger, Module } from '@nestjs/common';
import { HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { NestHost } from './nest-host.js';

/** Static, so that an app has one however many `NacosModule`s import it. */
@Module({
  providers: [{ provide: NestHost, inject: [HttpAdapterHost, ModulesContainer], useFactory: createHost }],
  exports: [NestHost],
})
export class NacosHostModule {}

function createHost(adapterHost: HttpAdapterHost, modules: ModulesContainer): NestHost {
  // Nest tears modules down by their distance from the root, and no documented hook comes before the root's own.
  for (const module of modules.values()) if (module.metatype === NacosHostModule) module.distance = -1;
  return new NestHost(adapterHost, modules, new Logger('Nacos'));
}
