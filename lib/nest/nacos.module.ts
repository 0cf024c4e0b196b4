import { type DynamicModule, Module } from '@nestjs/common';
import { NacosError } from '../common/nacos.error.js';
import type { NacosModuleAsyncOptions, NacosModuleOptions } from '../client/options/nacos.options.js';
import { balancingProviders } from './balancing.providers.js';
import { configProviders } from './config.providers.js';
import { connectionProviders } from './connection.providers.js';
import { contextProvider } from './context.provider.js';
import { NacosJobsModule } from './jobs.module.js';
import { namingProviders } from './naming.providers.js';
import { opaque } from './opaque.js';
import { NacosHostModule, registrationProviders } from './registration.providers.js';
import { replicaProviders } from './replica.providers.js';
import { STAND_IN } from './stand-in.js';
import { statusProviders } from './status.providers.js';

const MODULE_NAME = /^[\w.-]{1,64}$/;

/** Import it once, in the root module. Its providers can then be injected anywhere. */
@Module({})
export class NacosModule {
  /** What the options leave out comes from the `NACOS_*` variables, as they are when the app is created. */
  static forRoot({ name, ...options }: NacosModuleOptions = {}): DynamicModule {
    return NacosModule.forRootAsync({ name, useFactory: () => options });
  }

  static forRootAsync(options: NacosModuleAsyncOptions): DynamicModule {
    const { name, imports = [] } = checkAsyncOptions(options);
    const providers = [
      contextProvider(options),
      ...connectionProviders(name),
      ...configProviders(name),
      ...namingProviders(name),
      ...balancingProviders(name),
      ...registrationProviders(name),
      ...replicaProviders(name),
      ...statusProviders(name),
    ].map(opaque);
    return {
      module: NacosModule,
      global: true,
      imports: [...imports, NacosHostModule, NacosJobsModule.forModule(name)],
      // Not `useValue`: on Nest 11, a factory that overrides a value is never called.
      providers: [...providers, { provide: STAND_IN, useFactory: () => null }],
      exports: providers,
    };
  }
}

function checkAsyncOptions(options: NacosModuleAsyncOptions): NacosModuleAsyncOptions {
  const { name, imports: _imports, inject: _inject, useFactory, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown) {
    const message = `The option ${unknown} is unknown to forRootAsync. It takes name, imports, inject and useFactory.`;
    throw new NacosError('INVALID_OPTIONS', message);
  }
  if (typeof useFactory !== 'function') throw new NacosError('INVALID_OPTIONS', 'The option useFactory is required.');
  if (name !== undefined && !MODULE_NAME.test(name)) {
    throw new NacosError('INVALID_OPTIONS', 'The option name must be 1 to 64 letters, digits, _ - and .');
  }
  return options;
}
