import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
import type { NacosOptions } from '../client/options/nacos.options.js';
import { NacosError } from '../common/nacos.error.js';

export interface NacosModuleOptions extends NacosOptions {
  /** Makes this a further module, for another namespace or cluster. Inject from it with `getNacosToken(Class, name)`. */
  name?: string;
}

export interface NacosModuleAsyncOptions
  extends Pick<NacosModuleOptions, 'name'>, Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider, 'inject'> {
  useFactory: FactoryProvider<NacosOptions>['useFactory'];
}

const MODULE_NAME = /^[\w.-]{1,64}$/;

export function checkAsyncOptions(options: NacosModuleAsyncOptions): NacosModuleAsyncOptions {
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
