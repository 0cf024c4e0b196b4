import { Inject } from '@nestjs/common';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { quote } from '../../common/log.js';
import { getNacosToken } from '../nacos-token.js';
import { ConfigManager } from '../../config/config.manager.js';
import { BOUND_MEMBERS } from './class-metadata.js';

export interface NacosPropertiesOptions {
  /** The `name` of the `NacosModule` to read from. Default: the one with no name. */
  module?: string;
}

/**
 * A base class for a provider whose properties are the current values below a prefix, checked and typed by a schema.
 *
 * ```ts
 * class DbConfig extends NacosProperties('db', dbSchema) {}
 * ```
 */
export function NacosProperties<S extends StandardSchemaV1<unknown, object>>(
  prefix: string,
  schema: S,
  { module }: NacosPropertiesOptions = {},
): new (config: ConfigManager) => Readonly<StandardSchemaV1.InferOutput<S>> {
  const spec = { key: prefix, schema, owner: `NacosProperties(${quote(prefix)})` };

  class Properties {
    constructor(manager: ConfigManager) {
      const binding = ConfigManager.liveValuesOf(manager).bind(spec);
      let names: string[] = [];
      // The keys of a record, or optional ones, come and go.
      const updateNames = (): void => {
        for (const name of names) Reflect.deleteProperty(this, name);
        names = Object.keys(binding.value as object);
        for (const name of names) {
          const get = (): unknown => (binding.value as Record<string, unknown>)[name];
          Object.defineProperty(this, name, { get, enumerable: true, configurable: true });
        }
      };
      updateNames();
      binding.mirrors.push(updateNames);
    }
  }

  Inject(getNacosToken(ConfigManager, module))(Properties, undefined, 0);
  BOUND_MEMBERS.add(Properties, { module, property: undefined, spec }, () => false);
  return Properties as never;
}
