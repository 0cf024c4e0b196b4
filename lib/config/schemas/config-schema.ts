import type { StandardSchemaV1 } from '@standard-schema/spec';
import { getOrCreate } from '../../common/get-or-create.js';
import { NacosError } from '../../common/nacos.error.js';
import { ClassSchema } from './class-schema.js';
import { DeclaredType, type Describe } from './declared-type.js';
import { describeStandardSchema } from './describe-json-schema.js';
import { describeValibot } from './describe-valibot.js';
import { describeZod } from './describe-zod.js';

/** A Standard Schema, such as one of Zod, Valibot or ArkType, or a class with class-validator's decorators. */
export type ConfigSchema<T = unknown> = StandardSchemaV1<unknown, T> | (new () => T);

/** The type that a schema gives. */
export type SchemaOutput<S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : S extends new () => infer T
    ? T
    : never;

export type ValidationResult = StandardSchemaV1.Result<unknown>;

export interface CompiledSchema {
  readonly validate: (input: unknown, mayWait: boolean) => ValidationResult | Promise<ValidationResult>;
  readonly shape: DeclaredType;
  /** It may convert any input, as `Boolean('maybe')` does, so we must refuse a value of the wrong type ourselves. */
  readonly mayCoerce: boolean;
}

export const SCHEMA_KINDS = 'a Standard Schema, such as one of Zod, Valibot or ArkType, or a class-validator class';

export function isConfigSchema(value: unknown): value is ConfigSchema {
  if (Object(value) !== value) return false;
  return '~standard' in (value as object) || (typeof value === 'function' && value.prototype !== undefined);
}

const compiled = new WeakMap<ConfigSchema, CompiledSchema>();

export function compileSchema(schema: ConfigSchema): CompiledSchema {
  return getOrCreate(compiled, schema, () => compile(schema));
}

function compile(schema: ConfigSchema): CompiledSchema {
  if (!isConfigSchema(schema)) throw new NacosError('INVALID_ARGUMENT', `The schema must be ${SCHEMA_KINDS}.`);
  if (!('~standard' in schema)) return new ClassSchema(schema as new () => object);
  return {
    validate: (input) => schema['~standard'].validate(input),
    shape: new DeclaredType([describe(schema)]),
    mayCoerce: schema['~standard'].vendor === 'zod',
  };
}

function describe(schema: StandardSchemaV1): Describe {
  const { vendor } = schema['~standard'];
  if (vendor === 'zod') return describeZod(schema);
  return vendor === 'valibot' ? describeValibot(schema) : describeStandardSchema(schema);
}
