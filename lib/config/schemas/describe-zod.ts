import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { requirePeer } from '../../common/optional-peer.js';
import {
  ABSENT,
  ANYTHING,
  type Describe,
  describeMembers,
  describeScalar,
  type Description,
  NULL,
} from './declared-type.js';
import { describeJsonSchema, JSON_SCHEMA_TARGET, type JsonSchema } from './describe-json-schema.js';

interface Zod4Schema {
  readonly def?: { readonly type: string; readonly in?: Zod4Schema };
}

/** Zod calls it for each part of a schema. It notes what JSON Schema has no word for. */
function override({ zodSchema: { def }, jsonSchema }: { zodSchema: Zod4Schema; jsonSchema: JsonSchema }): void {
  const type = def?.type ?? '';
  if (type === 'bigint' || type === 'date') jsonSchema['x-description'] = { type };
  if (['optional', 'default', 'prefault'].includes(type)) jsonSchema['x-optional'] = true;
  if (type === 'catch') jsonSchema['x-wrapper'] = { ...jsonSchema['x-wrapper'], catches: true };
  if (def?.in?.def?.type === 'transform') jsonSchema['x-wrapper'] = { ...jsonSchema['x-wrapper'], preprocess: 'value' };
}

export function describeZod(schema: StandardSchemaV1): Describe {
  if (!('def' in schema)) return describeZod3(schema);
  const options = { unrepresentable: 'any', override };
  const { jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>;
  try {
    // Zod Mini, and Zod before 4.2, have only the function.
    const root =
      jsonSchema?.input({ target: JSON_SCHEMA_TARGET, libraryOptions: options }) ??
      requirePeer<{ toJSONSchema(schema: unknown, options: object): JsonSchema }>(
        'zod/v4/core',
        'A Zod schema',
        'zod',
      ).toJSONSchema(schema, { ...options, io: 'input' });
    return describeJsonSchema(root, { passesOtherKeys: false });
  } catch (error) {
    // Without its names, a key in another spelling would be lost to a default.
    throw new NacosError('INVALID_ARGUMENT', `Zod cannot give the JSON Schema of this schema: ${messageOf(error)}`);
  }
}

/** Zod 3 has no JSON Schema. It gets no more releases, so these fields stay as they are. Each kind has only some. */
interface Zod3Definition {
  readonly typeName?: string;
  readonly checks: { readonly kind: string }[];
  readonly effect?: { readonly type: string };
  readonly catchall: { readonly _def: Zod3Definition };
  readonly shape: () => object;
  readonly getter?: () => object;
  readonly options?: object[];
  readonly [field: string]: unknown;
}

const ZOD3_KINDS: Record<string, (def: Zod3Definition) => Description> = {
  string: ({ checks }) => ({ type: 'string', refusesEmpty: checks.some(({ kind }) => !/^(?:max|trim|to)/.test(kind)) }),
  literal: ({ value }) => ({ constants: [value] }),
  enum: ({ values }) => ({ constants: values as unknown[] }),
  nativeenum: ({ values }) => ({ constants: Object.values(values as object) }),
  null: NULL,
  object: (def) => ({ type: 'map', members: describeMembers(def.shape(), describeZod3), rest: describeOtherKeys(def) }),
  record: ({ valueType }) => ({ type: 'map', rest: describeZod3(valueType) }),
  array: ({ type }) => ({ type: 'list', rest: describeZod3(type) }),
  tuple: ({ items, rest }) => ({
    type: 'list',
    members: describeMembers(items!, describeZod3),
    rest: describeZod3(rest),
  }),
  intersection: ({ left, right }) => ({ anyOf: [left, right].map(describeZod3) }),
  optional: ({ innerType }) => ({ anyOf: [describeZod3(innerType), ABSENT] }),
  default: ({ innerType }) => ({ anyOf: [describeZod3(innerType), ABSENT] }),
  nullable: ({ innerType }) => ({ anyOf: [describeZod3(innerType), NULL] }),
  catch: ({ innerType }) => ({ anyOf: [describeZod3(innerType)], catches: true }),
};

function describeZod3(schema: unknown): Describe {
  const def = (schema as { _def?: Zod3Definition } | undefined)?._def;
  const kind = def?.typeName?.slice('Zod'.length).toLowerCase();
  return def && kind ? () => ZOD3_KINDS[kind]?.(def) ?? describeOtherKind(kind, def) : ANYTHING;
}

function describeOtherKeys({ catchall, unknownKeys }: Zod3Definition): Describe | undefined {
  if (catchall._def.typeName !== 'ZodNever') return describeZod3(catchall);
  return unknownKeys === 'strip' ? undefined : ANYTHING;
}

/** A union, a wrapper such as an effect or a brand, or a single value. */
function describeOtherKind(kind: string, def: Zod3Definition): Description {
  const inner = def.innerType ?? def.schema ?? def.in ?? def.type ?? def.getter?.();
  const anyOf = (def.options ?? (inner ? [inner] : undefined))?.map(describeZod3);
  return anyOf ? { anyOf, preprocess: def.effect?.type === 'preprocess' ? 'value' : undefined } : describeScalar(kind);
}
