import { type DynamicModule, type FactoryProvider, Module, type ModuleMetadata } from '@nestjs/common';
import * as v from 'valibot';
import type { NacosOptions } from '../client/options/nacos.options.js';
import { callback, checkInput, listOf, section } from '../common/option-schemas.js';
import { clientProviders, NacosSetupModule, providersFromClient } from './client.provider.js';
import { NacosHookOrderModule } from './host/hook-order.js';
import { NacosHostModule } from './host/nest-host.js';
import { NacosJobsModule } from './jobs.module.js';

export interface NacosModuleOptions extends NacosOptions {
  /** Makes this a further module, for another namespace or cluster. Inject from it with `getNacosToken(Class, name)`. */
  name?: string;
}

export interface NacosModuleAsyncOptions
  extends Pick<NacosModuleOptions, 'name'>, Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider, 'inject'> {
  useFactory: FactoryProvider<NacosOptions>['useFactory'];
}

const NAME_RULE = 'must be 1 to 64 letters, digits and _ . - signs';

const asyncOptionsSchema = section({
  name: v.optional(v.pipe(v.string(NAME_RULE), v.regex(/^[\w.-]{1,64}$/, NAME_RULE))),
  imports: v.optional(listOf(v.unknown())),
  inject: v.optional(listOf(v.unknown())),
  useFactory: callback(),
});

/** Import it once, in the root module. Its providers can then be injected anywhere. */
@Module({})
export class NacosModule {
  /** What the options leave out comes from the `NACOS_*` variables, as they are when the app is created. */
  static forRoot({ name, ...options }: NacosModuleOptions = {}): DynamicModule {
    return NacosModule.forRootAsync({ name, useFactory: () => options });
  }

  static forRootAsync(options: NacosModuleAsyncOptions): DynamicModule {
    checkInput(asyncOptionsSchema, options, 'The option', 'INVALID_OPTIONS');
    const { name, imports = [] } = options;
    const providers = [...clientProviders(name, options), ...providersFromClient(name)];
    return {
      module: NacosModule,
      global: true,
      imports: [...imports, NacosSetupModule, NacosHostModule, NacosHookOrderModule, NacosJobsModule.forModule(name)],
      providers,
      exports: providers,
    };
  }
}
