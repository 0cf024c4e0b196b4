import type { StandardSchemaV1 } from '@standard-schema/spec';

export type ConfigSchema<T = unknown> = StandardSchemaV1<unknown, T>;
export type SchemaOutput<S extends ConfigSchema> = StandardSchemaV1.InferOutput<S>;
