import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
import * as v from 'valibot';
import type { NacosOptions } from '../client/options/nacos.options.js';
import { callback, checkInput, listOf, section } from '../common/option-schemas.js';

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

export function checkAsyncOptions(options: NacosModuleAsyncOptions): NacosModuleAsyncOptions {
  checkInput(asyncOptionsSchema, options, 'The option', 'INVALID_OPTIONS');
  return options;
}
