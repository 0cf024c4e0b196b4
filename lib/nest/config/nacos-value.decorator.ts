import { Inject } from '@nestjs/common';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { getNacosToken } from '../nacos-token.js';
import { NacosError } from '../../common/nacos.error.js';
import { ConfigManager } from '../../config/config.manager.js';
import { type BindingSpec, conversionTo, inferType, isValueType, type ValueType } from '../../config/values/binding.js';
import { frozenCopy } from '../../config/values/scalar.js';
import { BOUND_MEMBERS, type BoundMember } from './class-metadata.js';

export interface NacosValueOptions {
  /** For when the key is absent. `undefined` makes the key optional. Without it, an absent key stops the start. */
  default?: unknown;
  /** Default: the property's declared type, else that of `default`. With none, the value is read as `get` reads it. */
  type?: ValueType;
  /** Checks and types the key, or a whole prefix, in place of `type`. */
  schema?: StandardSchemaV1;
  /** The `name` of the `NacosModule` to read from. Default: the one with no name. */
  module?: string;
}

const OPTION_NAMES = ['default', 'type', 'schema', 'module'];

/**
 * Makes a property always give the current value of a key. It can be read once the class's constructor has ended. An
 * edit that would leave it with no value, or with one of the wrong type, is rejected.
 */
export function NacosValue(key: string, options: NacosValueOptions = {}): PropertyDecorator {
  return (prototype, property) => {
    const owner = `${prototype.constructor.name}.${String(property)}`;
    const declared: unknown = Reflect.getMetadata('design:type', prototype, property);
    const member = { module: options.module, property, spec: specOf(key, options, owner, declared) };
    BOUND_MEMBERS.add(prototype.constructor, member, (earlier) => earlier.property === property);

    // A getter on the prototype would be hidden by the class field. Nest sets this slot right after construction.
    const slot = Symbol(`${owner}, a @NacosValue, which needs NacosModule`);
    Inject(getNacosToken(ConfigManager, options.module))(prototype, slot);
    Object.defineProperty(prototype, slot, {
      set(this: object, manager: ConfigManager) {
        if (BOUND_MEMBERS.of(this.constructor).includes(member)) bindProperty(this, member, manager);
      },
    });
  };
}

export function bindProperty(instance: object, { property, spec }: BoundMember, manager: ConfigManager): void {
  const { read } = ConfigManager.liveValuesOf(manager).bind(spec);
  // Not enumerable, so that logging or serialising the instance shows no secret.
  Object.defineProperty(instance, property!, { get: read, enumerable: false, configurable: true });
}

function specOf(key: string, options: NacosValueOptions, owner: string, declared: unknown): BindingSpec {
  const refuse = (problem: string): never => {
    throw new NacosError('INVALID_ARGUMENT', `@NacosValue on ${owner}: ${problem}.`);
  };
  if (typeof key !== 'string') refuse('the key must be text');
  if (key.startsWith('${')) refuse("give the bare key, and a default as an option: ('a.b', { default: 1 })");
  if (Object(options) !== options || Object.keys(options).some((name) => !OPTION_NAMES.includes(name))) {
    refuse(`the options are { ${OPTION_NAMES.join(', ')} }`);
  }
  if (options.type !== undefined && !isValueType(options.type)) {
    refuse("type must be String, Number, Boolean, BigInt, 'duration', a list such as [Number], Array or Object");
  }

  const type = options.type ?? inferType(declared, options.default);
  let value = frozenCopy(options.default);
  const conversion = options.schema ? undefined : conversionTo(type);
  if (conversion && typeof value === 'string') {
    value = conversion.convert(value) ?? refuse(`the default must be ${conversion.expected}`);
  }
  return { key, owner, type, schema: options.schema, fallback: 'default' in options ? { value } : undefined };
}
