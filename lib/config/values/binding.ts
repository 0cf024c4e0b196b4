import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ConfigSchema } from '../schemas/config-schema.js';
import type { ConfigValues } from './config-values.js';
import { conversionTo, nameOfType } from './conversions.js';
import { isPlainObject } from './scalar.js';

type ScalarType = StringConstructor | NumberConstructor | BooleanConstructor | BigIntConstructor | 'duration';

/** `'duration'` gives milliseconds, and `[Number]` a list of numbers. */
export type ValueType = ScalarType | readonly [ScalarType] | ArrayConstructor | ObjectConstructor;

/** A key that something in the app depends on for as long as it runs. */
export interface BindingSpec {
  readonly key: string;
  /** Such as `OrdersService.maxItems`. */
  readonly owner: string;
  readonly type?: ValueType;
  readonly isTypeInferred?: boolean;
  readonly schema?: ConfigSchema;
  /** Reads the key in a way of its own, in place of `type` and `schema`. */
  readonly read?: (values: ConfigValues) => unknown;
  /** The owner keeps only its own object current, so what others read at this key may still need a restart. */
  readonly renewsNoCopy?: boolean;
  /** Completes "The owner needs it…" with what to do about an absent key. */
  readonly adviceIfAbsent?: string;
  /** Present, even as `undefined`, when the key may be absent. */
  readonly fallback?: { readonly value: unknown };
}

export function isValueType(type: unknown): type is ValueType {
  if (Array.isArray(type)) return type.length === 1 && conversionTo(type[0]) !== undefined;
  return conversionTo(type) !== undefined || ['Array', 'Object'].includes(nameOfType(type));
}

/** The type that decorator metadata tells, else the default's. The compiler writes `Object` when it cannot tell. */
export function inferType(declared: unknown, fallback: unknown): ValueType | undefined {
  if (conversionTo(declared)) return declared as ScalarType;
  if (Array.isArray(fallback) || nameOfType(declared) === 'Array') {
    const item = Array.isArray(fallback) ? inferType(undefined, fallback[0]) : undefined;
    return conversionTo(item) ? [item as ScalarType] : Array;
  }
  if (isPlainObject(fallback)) return Object;
  return conversionTo(fallback?.constructor) && (fallback!.constructor as ScalarType);
}

export function missingKeyError(key: string): NacosError {
  return new NacosError('KEY_NOT_FOUND', `The key ${quote(key)} has no value.`);
}

export function readBinding(values: ConfigValues, spec: BindingSpec): unknown {
  try {
    const value = readTyped(values, spec);
    if (value !== undefined || (spec.schema && !spec.fallback)) return value;
    if (!spec.fallback) throw missingKeyError(spec.key);
    return spec.fallback.value;
  } catch (error) {
    if (!(error instanceof NacosError)) throw error;
    const need =
      error.code === 'KEY_NOT_FOUND'
        ? `needs it${spec.adviceIfAbsent ?? ', and has no { default }'}`
        : 'is bound to it';
    throw new NacosError(error.code, `${error.message} ${spec.owner} ${need}.`);
  }
}

function readTyped(values: ConfigValues, { key, type, isTypeInferred, schema, read, fallback }: BindingSpec): unknown {
  if (read) return read(values);
  if (schema) return fallback && !values.find(key) ? undefined : values.read(key, schema);
  if (type === undefined) return values.get(key);
  if (Array.isArray(type)) return values.convertList(key, conversionTo(type[0]));
  const conversion = conversionTo(type);
  if (conversion) return values.convert(key, conversion);
  if (nameOfType(type) !== 'Array') return values.getMap(key);
  return values.convertList(key, undefined, isTypeInferred ? (at) => readUndeclaredItem(values, at) : undefined);
}

/** For a list with no declared item type. The compiler writes `Array` for `string[]` and `number[]` alike. */
function readUndeclaredItem(values: ConfigValues, key: string): unknown {
  const item = values.get(key);
  if (typeof item !== 'number' && typeof item !== 'boolean') return item;
  const advice = `may be text or a ${typeof item}. Give the list type: [String] or [${item.constructor.name}].`;
  throw new NacosError('VALUE_INVALID', `The key ${values.describeKey(key)} ${advice}`);
}
