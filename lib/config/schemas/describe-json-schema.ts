import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { ABSENT, ANYTHING, type Describe, describeMembers, describeScalar, type Description } from './declared-type.js';

export interface JsonSchema {
  readonly $ref?: string;
  readonly type?: string | string[];
  readonly const?: unknown;
  readonly enum?: unknown[];
  readonly anyOf?: JsonSchema[];
  readonly oneOf?: JsonSchema[];
  readonly allOf?: JsonSchema[];
  readonly not?: JsonSchema;
  readonly minLength?: number;
  readonly format?: string;
  readonly pattern?: string;
  readonly properties?: Record<string, JsonSchema>;
  readonly required?: string[];
  readonly propertyNames?: JsonSchema;
  readonly patternProperties?: object;
  readonly additionalProperties?: JsonSchema | boolean;
  readonly prefixItems?: JsonSchema[];
  readonly items?: JsonSchema | boolean;
  /** Our own keywords, for what JSON Schema cannot say. */
  'x-wrapper'?: Pick<Description, 'preprocess' | 'catches'>;
  'x-optional'?: boolean;
  'x-description'?: Description;
}

export const JSON_SCHEMA_TARGET = 'draft-2020-12';

/** Without it, ArkType throws for a part that JSON Schema cannot express. */
function fallback({ base, domain }: { base: JsonSchema; domain?: string }): JsonSchema {
  return domain === 'bigint' ? { 'x-description': { type: domain } } : base;
}

/** For any library that follows Standard JSON Schema. */
export function describeStandardSchema(schema: StandardSchemaV1): Describe {
  try {
    const { jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>;
    const root = jsonSchema?.input({ target: JSON_SCHEMA_TARGET, libraryOptions: { fallback } });
    return root ? describeJsonSchema(root, { passesOtherKeys: true }) : ANYTHING;
  } catch {
    return ANYTHING;
  }
}

/** `otherKeys` is what the library does with keys that an object does not mention. */
export function describeJsonSchema(root: JsonSchema, otherKeys: Pick<Description, 'passesOtherKeys'>): Describe {
  const describe = (part: JsonSchema | boolean | undefined): Describe => {
    if (typeof part !== 'object') return ANYTHING;
    const inner: Describe = () => part['x-description'] ?? describeKeywords(part);
    return () => ({ ...part['x-wrapper'], anyOf: part['x-optional'] ? [inner, ABSENT] : [inner] });
  };
  const describeKeywords = (part: JsonSchema): Description => {
    const { type, properties = {}, required = [], additionalProperties } = part;
    if (part.$ref !== undefined) return describe(follow(part.$ref, root))();
    if ('const' in part || part.enum) return { constants: part.enum ?? [part.const] };
    if (Array.isArray(type)) return { anyOf: type.map((one) => describe({ ...part, type: one })) };
    const options = part.anyOf ?? part.oneOf ?? (type ? undefined : part.allOf);
    if (options) return { anyOf: options.map(describe) };
    if (type === 'null' || (part.not && !type)) return { constants: type ? [null] : [] };
    if (type === 'array')
      return { type: 'list', members: describeMembers(part.prefixItems ?? [], describe), rest: describe(part.items) };
    if (type === 'string') return { type, refusesEmpty: Boolean(part.minLength || part.format || part.pattern) };
    if (type !== 'object') return describeScalar(type === 'integer' ? 'number' : (type ?? ''));

    const members = new Map<string, Describe>();
    for (const name of part.propertyNames?.enum ?? []) members.set(String(name), describe(additionalProperties));
    for (const [name, member] of Object.entries(properties))
      members.set(name, describe({ ...member, 'x-optional': !required.includes(name) }));
    if (part.patternProperties) return { type: 'map', members, rest: ANYTHING };
    if (additionalProperties === undefined) return { type: 'map', members, ...otherKeys };
    return { type: 'map', members, rest: describe(additionalProperties) };
  };
  return describe(root);
}

/** Only references into the same schema, such as `#/$defs/node`. */
function follow(reference: string, root: JsonSchema): JsonSchema | undefined {
  const [start, ...names] = reference.split('/');
  return start === '#'
    ? names.reduce<JsonSchema | undefined>((part, name) => part && Reflect.get(part, name), root)
    : undefined;
}
