import { type DynamicModule, Module } from '@nestjs/common';
import { clientProviders, setupProvider } from './client.provider.js';
import { NacosHookOrderModule } from './host/hook-order.js';
import { NacosHostModule } from './host/nest-host.js';
import { NacosJobsModule } from './jobs.module.js';
import { checkAsyncOptions, type NacosModuleAsyncOptions, type NacosModuleOptions } from './module.options.js';
import { providersFromClient } from './providers.js';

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
      providers: [...providers, setupProvider],
      exports: providers,
    };
  }
}
