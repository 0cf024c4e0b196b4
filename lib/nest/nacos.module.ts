import { type DynamicModule, Module } from '@nestjs/common';
import { clientProviders } from './client.provider.js';
import { NacosHookOrderModule } from './host/hook-order.js';
import { NacosHostModule } from './host/host.module.js';
import { NacosJobsModule } from './jobs.module.js';
import { checkAsyncOptions, type NacosModuleAsyncOptions, type NacosModuleOptions } from './module.options.js';
import { providersFromClient } from './providers.js';
import { TEST_DOUBLE } from './test-double.js';

/** Import it once, in the root module. Its providers can then be injected anywhere. */
@Module({})
export class NacosModule {
  /** What the options leave out comes from the `NACOS_*` variables, as they are when the app is created. */
  static forRoot({ name, ...options }: NacosModuleOptions = {}): DynamicModule {
    return NacosModule.forRootAsync({ name, useFactory: () => options });
  }

  static forRootAsync(options: NacosModuleAsyncOptions): DynamicModule {
    const { name, imports = [] } = checkAsyncOptions(options);
    const providers = [...clientProviders(options), ...providersFromClient(name)];
    return {
      module: NacosModule,
      global: true,
      imports: [...imports, NacosHostModule, NacosHookOrderModule, NacosJobsModule.forModule(name)],
      // Not `useValue`: on Nest 11, a factory that overrides a value is never called.
      providers: [...providers, { provide: TEST_DOUBLE, useFactory: () => null }],
      exports: providers,
    };
  }
}
