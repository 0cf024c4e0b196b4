import { Inject } from '@nestjs/common';
import { NacosError } from '../../common/nacos.error.js';
import { ConfigManager } from '../../config/config.manager.js';
import type { LiveValues } from '../../config/layers/live-values.js';
import type { ConfigSchema } from '../../config/schemas/config-schema.js';
import { type BindingSpec, conversionTo, inferType, isValueType, type ValueType } from '../../config/values/binding.js';
import { frozenCopy } from '../../config/values/scalar.js';
import { getNacosToken } from '../nacos-token.js';
import { BOUND_MEMBERS, type BoundMember } from './class-metadata.js';

export interface NacosValueOptions {
  /** For when the key is absent. `undefined` makes the key optional. Without it, an absent key stops the start. */
  default?: unknown;
  /** Default: the property's declared type, else that of `default`. With none, the value is read as `get` reads it. */
  type?: ValueType;
  /** Checks and types the key, or a whole prefix, in place of `type`. */
  schema?: ConfigSchema;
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
    const isFirst = !BOUND_MEMBERS.of(prototype.constructor).some((earlier) => isPropertyOf(earlier, member.module));
    if (isFirst) injectBindings(prototype, member.module, owner);
    BOUND_MEMBERS.add(prototype.constructor, member, (earlier) => earlier.property === property);
  };
}

/**
 * A getter on the prototype would be hidden by the class field, so each instance gets its own. Nest sets a hidden property
 * right after construction. One serves the whole class, because a request-scoped class pays for each injection.
 */
function injectBindings(prototype: object, module: string | undefined, owner: string): void {
  const slot = Symbol(`${owner}, a @NacosValue, which needs NacosModule`);
  Inject(getNacosToken(ConfigManager, module))(prototype, slot);
  Object.defineProperty(prototype, slot, {
    set(this: object, manager: ConfigManager) {
      const live = ConfigManager.liveValuesOf(manager);
      for (const member of BOUND_MEMBERS.of(this.constructor)) {
        if (!isPropertyOf(member, module)) continue;
        if (live) bindProperty(this, member, live);
        else setDefault(this, member);
      }
    },
  });
}

function isPropertyOf(member: BoundMember, module: string | undefined): boolean {
  return member.property !== undefined && member.module === module;
}

export function bindProperty(instance: object, { property, spec }: BoundMember, live: LiveValues): void {
  // Not enumerable, so that logging or serialising the instance shows no secret.
  Object.defineProperty(instance, property!, { get: live.bind(spec).read, enumerable: false, configurable: true });
}

/** With no config to read, as under a mock of `ConfigManager`, the property is a plain one that a test can assign. */
function setDefault(instance: object, { property, spec }: BoundMember): void {
  if (spec.fallback) Reflect.set(instance, property!, spec.fallback.value);
}

function specOf(key: string, options: NacosValueOptions, owner: string, declared: unknown): BindingSpec {
  const reject = (problem: string): never => {
    throw new NacosError('INVALID_ARGUMENT', `@NacosValue on ${owner}: ${problem}.`);
  };
  if (typeof key !== 'string') reject('the key must be text');
  if (key.startsWith('${')) reject("give the bare key, and a default as an option: ('a.b', { default: 1 })");
  if (Object(options) !== options || Object.keys(options).some((name) => !OPTION_NAMES.includes(name))) {
    reject(`the options are { ${OPTION_NAMES.join(', ')} }`);
  }
  if (options.type !== undefined && !isValueType(options.type)) {
    reject("type must be String, Number, Boolean, BigInt, 'duration', a list such as [Number], Array or Object");
  }

  const type = options.type ?? inferType(declared, options.default);
  let value = frozenCopy(options.default);
  const conversion = options.schema ? undefined : conversionTo(type);
  if (conversion && typeof value === 'string') {
    value = conversion.convert(value) ?? reject(`the default must be ${conversion.expected}`);
  }
  return { key, owner, type, schema: options.schema, fallback: 'default' in options ? { value } : undefined };
}
