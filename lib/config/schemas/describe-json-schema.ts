import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { ANYTHING, type Describe, type Description, membersOf, type ShapeType } from './shape.js';

interface JsonSchema {
  readonly $ref?: string;
  readonly type?: string | string[];
  readonly const?: unknown;
  readonly enum?: unknown[];
  readonly anyOf?: JsonSchema[];
  readonly oneOf?: JsonSchema[];
  readonly allOf?: JsonSchema[];
  readonly properties?: object;
  readonly patternProperties?: object;
  readonly additionalProperties?: JsonSchema | boolean;
  readonly prefixItems?: JsonSchema[];
  readonly items?: JsonSchema | boolean;
}

const SCALAR_TYPES: Record<string, ShapeType> = {
  string: 'string',
  number: 'number',
  integer: 'number',
  boolean: 'boolean',
};
/** Without `fallback`, ArkType throws for a part that JSON Schema cannot express, such as a `bigint`. */
const OPTIONS = { target: 'draft-2020-12', libraryOptions: { fallback: ({ base }: { base: unknown }) => base } };

/** For any library that follows Standard JSON Schema. */
export function describeByJsonSchema(schema: StandardSchemaV1): Describe {
  try {
    const root = (schema['~standard'] as Partial<StandardJSONSchemaV1.Props>).jsonSchema?.input(OPTIONS);
    return root ? describePart(root, root) : ANYTHING;
  } catch {
    // It cannot express this one, so it is probed.
    return ANYTHING;
  }
}

function describePart(part: JsonSchema | boolean | undefined, root: JsonSchema): Describe {
  return typeof part === 'object' ? () => descriptionOf(part, root) : ANYTHING;
}

function descriptionOf(part: JsonSchema, root: JsonSchema): Description {
  const describe = (inner: JsonSchema | boolean | undefined): Describe => describePart(inner, root);
  const { type, additionalProperties, patternProperties } = part;
  if (part.$ref !== undefined) return describe(follow(part.$ref, root))();
  if ('const' in part || part.enum) return { constants: part.enum ?? [part.const] };
  if (Array.isArray(type)) return { anyOf: type.map((one) => describe({ ...part, type: one })) };
  const options = part.anyOf ?? part.oneOf ?? part.allOf;
  if (options) return { anyOf: options.map(describe) };
  if (type === 'null') return { constants: [null] };
  if (type === 'array')
    return { type: 'list', members: membersOf(part.prefixItems ?? [], describe), rest: describe(part.items) };
  if (type !== 'object') return { type: SCALAR_TYPES[type ?? ''] };

  const members = membersOf(part.properties ?? {}, describe);
  if (patternProperties) return { type: 'map', members, rest: ANYTHING };
  if (additionalProperties === undefined && members.size > 0) return { type: 'map', members, otherKeys: 'unchecked' };
  return { type: 'map', members, rest: describe(additionalProperties) };
}

/** Only references into the same schema, such as `#/$defs/node`. */
function follow(reference: string, root: JsonSchema): JsonSchema | undefined {
  const [start, ...names] = reference.split('/');
  return start === '#'
    ? names.reduce<JsonSchema | undefined>((part, name) => part && Reflect.get(part, name), root)
    : undefined;
}
