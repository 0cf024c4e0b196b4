import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { requirePeer } from '../../common/optional-peer.js';
import { ABSENT, ANYTHING, type Describe, describeMembers, type Description, NULL } from './declared-type.js';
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
  readonly unknownKeys: string;
  readonly catchall: { readonly _def: Zod3Definition };
  readonly shape: () => object;
  readonly getter?: () => object;
  readonly values: object;
  readonly [field: string]: unknown;
}

function describeZod3(schema: unknown): Describe {
  return schema ? () => describeDefinition((schema as { _def?: Zod3Definition })._def) : ANYTHING;
}

function describeDefinition(def: Zod3Definition | undefined): Description {
  const kind = def?.typeName?.slice('Zod'.length).toLowerCase();
  if (!def || !kind) return {};
  const inner = describeZod3(def.innerType ?? def.schema ?? def.in ?? def.type ?? def.getter?.());
  switch (kind) {
    case 'string':
      return { type: kind, refusesEmpty: def.checks.some((check) => !/^(?:max|trim|to\w+)$/.test(check.kind)) };
    case 'number':
    case 'boolean':
    case 'bigint':
    case 'date':
      return { type: kind };
    case 'literal':
    case 'null':
      return { constants: [kind === 'null' ? null : def.value] };
    case 'enum':
    case 'nativeenum':
      return { constants: Object.values(def.values) };
    case 'object': {
      const rest = def.catchall._def.typeName === 'ZodNever' ? undefined : describeZod3(def.catchall);
      const members = describeMembers(def.shape(), describeZod3);
      return { type: 'map', members, rest: rest ?? (def.unknownKeys === 'strip' ? undefined : ANYTHING) };
    }
    case 'record':
      return { type: 'map', rest: describeZod3(def.valueType) };
    case 'array':
      return { type: 'list', rest: inner };
    case 'tuple':
      return {
        type: 'list',
        members: describeMembers(def.items as object, describeZod3),
        rest: describeZod3(def.rest),
      };
    case 'union':
    case 'discriminatedunion':
    case 'intersection':
      return { anyOf: ((def.options ?? [def.left, def.right]) as object[]).map(describeZod3) };
    case 'optional':
    case 'default':
    case 'nullable':
      return { anyOf: [inner, kind === 'nullable' ? NULL : ABSENT] };
    default:
      return {
        anyOf: [inner],
        catches: kind === 'catch',
        preprocess: def.effect?.type === 'preprocess' ? 'value' : undefined,
      };
  }
}
