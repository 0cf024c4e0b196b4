import { Global, Logger, Module } from '@nestjs/common';
import { HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { NestHost } from './nest-host.js';

/** Static, so that an app has one however many `NacosModule`s import it. Global, so that its teardown hook runs late. */
@Global()
@Module({
  providers: [{ provide: NestHost, inject: [HttpAdapterHost, ModulesContainer], useFactory: createHost }],
  exports: [NestHost],
})
export class NacosHostModule {}

function createHost(adapterHost: HttpAdapterHost, modules: ModulesContainer): NestHost {
  return new NestHost(adapterHost, modules, new Logger('Nacos'));
}
