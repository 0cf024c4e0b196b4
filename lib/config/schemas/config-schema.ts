import type { StandardSchemaV1 } from '@standard-schema/spec';
import { NacosError } from '../../common/nacos.error.js';
import { ClassSchema, type ConfigClass } from './class-schema.js';
import { describeByJsonSchema } from './describe-json-schema.js';
import { describeValibot } from './describe-valibot.js';
import { describeZod } from './describe-zod.js';
import { type Describe, Shape } from './shape.js';

/** A Standard Schema, such as one of Zod, Valibot or ArkType, or a class with class-validator's decorators. */
export type ConfigSchema<T = unknown> = StandardSchemaV1<unknown, T> | (new () => T);

/** The type that a schema gives. */
export type SchemaOutput<S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : S extends new () => infer T
    ? T
    : never;

export interface CompiledSchema {
  readonly validate: (input: unknown) => ReturnType<StandardSchemaV1.Props['validate']>;
  readonly shape: Shape;
}

export const SCHEMA_KINDS = 'a Standard Schema, such as one of Zod, Valibot or ArkType, or a class-validator class';

export function isConfigSchema(value: unknown): value is ConfigSchema {
  if (Object(value) !== value) return false;
  return '~standard' in (value as object) || (typeof value === 'function' && value.prototype !== undefined);
}

const compiled = new WeakMap<ConfigSchema, CompiledSchema>();

export function compileSchema(schema: ConfigSchema): CompiledSchema {
  if (!compiled.has(schema)) compiled.set(schema, compile(schema));
  return compiled.get(schema)!;
}

function compile(schema: ConfigSchema): CompiledSchema {
  if (!isConfigSchema(schema)) throw new NacosError('INVALID_ARGUMENT', `The schema must be ${SCHEMA_KINDS}.`);
  if (!('~standard' in schema)) return new ClassSchema(schema as ConfigClass);
  return { validate: (input) => schema['~standard'].validate(input), shape: new Shape([describe(schema)]) };
}

function describe(schema: StandardSchemaV1): Describe {
  const { vendor } = schema['~standard'];
  if (vendor === 'zod') return describeZod(schema);
  return vendor === 'valibot' ? describeValibot(schema) : describeByJsonSchema(schema);
}
