import * as v from 'valibot';
import type { NacosClient } from '../../client/nacos-client.js';
import { checkInput, section, text } from '../../common/option-schemas.js';
import { ConfigManager } from '../../config/config.manager.js';
import { type ConfigSchema, isConfigSchema, SCHEMA_KINDS } from '../../config/schemas/config-schema.js';
import { type BindingSpec, inferType, isValueType, type ValueType } from '../../config/values/binding.js';
import { conversionTo } from '../../config/values/conversions.js';
import { frozenCopy } from '../../config/values/scalar.js';
import { addMember } from '../members.js';

const VALUE_TYPES = "String, Number, Boolean, BigInt, 'duration', a list such as [Number], Array or Object";

const keySchema = v.pipe(
  v.string('must be text'),
  v.check((key) => !key.startsWith('${'), "must be bare, with a default as an option: ('a.b', { default: 1 })"),
);

const optionsSchema = section({
  /** For when the key is absent. `undefined` makes the key optional. Without it, an absent key stops the start. */
  default: v.optional(v.unknown()),
  /** Default: the property's declared type, else that of `default`. With none, the value is read as `get` reads it. */
  type: v.optional(v.custom<ValueType>(isValueType, `must be ${VALUE_TYPES}`)),
  /** Checks and types the key, or a whole prefix, in place of `type`. */
  schema: v.optional(v.custom<ConfigSchema>(isConfigSchema, `must be ${SCHEMA_KINDS}`)),
  /** The `name` of the `NacosModule` to read from. Default: the one with no name. */
  module: v.optional(text),
});

export type NacosValueOptions = v.InferInput<typeof optionsSchema>;

/**
 * Makes a property always give the current value of a key. It can be read once the class's constructor has ended. An
 * edit that would leave it with no value, or with one of the wrong type, is rejected.
 */
export function NacosValue(key: string, options: NacosValueOptions = {}): PropertyDecorator {
  return (prototype, property) => {
    const owner = `${prototype.constructor.name}.${String(property)}`;
    const declared: unknown = Reflect.getMetadata('design:type', prototype, property);
    const binding = createBinding(key, options, owner, declared);
    // For an object that no app has built, as in a unit test. A field of the class hides it, unless it has `declare`.
    const value = binding.fallback?.value;
    Object.defineProperty(prototype, property, { value, writable: true, configurable: true });

    // A getter on the prototype would be hidden by such a field, so each instance gets its own.
    const attach = (instance: object, client: NacosClient | undefined): void => {
      const get = client && ConfigManager.liveValuesOf(client.config)?.bind(binding).read;
      // Not enumerable, so that logging or serialising the instance shows no secret.
      if (get) Object.defineProperty(instance, property, { get, enumerable: false, configurable: true });
      else if (binding.fallback) Reflect.set(instance, property, value);
    };
    addMember(prototype.constructor, { module: options.module, id: property, binding, attach });
  };
}

function createBinding(key: string, options: NacosValueOptions, owner: string, declared: unknown): BindingSpec {
  const subject = `@NacosValue on ${owner}:`;
  checkInput(keySchema, key, `${subject} the key`);
  checkInput(optionsSchema, options, (path) => `${subject} the ${path ? `option ${path}` : 'options'}`);

  const type = options.type ?? inferType(declared, options.default);
  let value = frozenCopy(options.default);
  const conversion = options.schema ? undefined : conversionTo(type);
  if (conversion && typeof value === 'string') {
    const converted = v.nonOptional(v.unknown(), `must be ${conversion.expected}`);
    value = checkInput(converted, conversion.convert(value), `${subject} the default`);
  }
  const fallback = 'default' in options ? { value } : undefined;
  return { key, owner, type, isTypeInferred: !options.type, schema: options.schema, fallback };
}
