import { ABSENT, ANYTHING, type Describe, describeMembers, type Description, NULL } from './declared-type.js';

/** The public fields of Valibot's schemas. Each kind has only some. */
interface ValibotSchema {
  readonly kind: string;
  readonly type: string;
  readonly pipe?: ValibotSchema[];
  readonly entries: object;
  readonly rest?: ValibotSchema;
  readonly value: ValibotSchema;
  readonly item: ValibotSchema;
  readonly items: ValibotSchema[];
  readonly options: unknown[];
  readonly literal: unknown;
  readonly wrapped?: ValibotSchema;
  readonly getter: () => ValibotSchema | Promise<ValibotSchema>;
}

export function describeValibot(schema: unknown): Describe {
  return () => describeFields(schema as ValibotSchema);
}

function describeFields(schema: ValibotSchema): Description {
  const rest = schema.rest ? describeValibot(schema.rest) : ANYTHING;
  switch (schema.type) {
    case 'string':
      return { type: 'string', refusesEmpty: schema.pipe?.some(isFormatRule) };
    case 'number':
    case 'boolean':
    case 'bigint':
    case 'date':
      return { type: schema.type };
    case 'literal':
      return { constants: [schema.literal] };
    case 'picklist':
    case 'enum':
      return { constants: schema.options };
    case 'null':
      return NULL();
    case 'object':
      return { type: 'map', members: describeMembers(schema.entries, describeValibot) };
    case 'loose_object':
    case 'strict_object':
    case 'object_with_rest':
      return { type: 'map', members: describeMembers(schema.entries, describeValibot), rest };
    case 'record':
      return { type: 'map', rest: describeValibot(schema.value) };
    case 'array':
      return { type: 'list', rest: describeValibot(schema.item) };
    case 'tuple':
    case 'loose_tuple':
    case 'strict_tuple':
    case 'tuple_with_rest':
      return { type: 'list', members: describeMembers(schema.items, describeValibot), rest };
    case 'union':
    case 'variant':
    case 'intersect':
      return { anyOf: schema.options.map(describeValibot) };
    case 'lazy':
      // A getter with a parameter chooses by the input.
      return schema.getter.length === 0 ? { anyOf: [describeValibot(schema.getter())] } : {};
    case 'any':
    case 'unknown': {
      const checked = schema.pipe?.slice(1).find(({ kind }) => kind === 'schema');
      return checked ? { anyOf: [describeValibot(checked)], preprocess: 'value' } : {};
    }
    default: {
      // optional, nullable, nullish and the like.
      const absent = /^(?:optional|exact_optional|undefinedable|nullish)$/.test(schema.type) ? [ABSENT] : [];
      const empty = schema.type.startsWith('null') ? [NULL] : [];
      return schema.wrapped ? { anyOf: [describeValibot(schema.wrapped), ...absent, ...empty] } : {};
    }
  }
}

function isFormatRule({ kind, type }: ValibotSchema): boolean {
  return kind === 'validation' && !/^(?:max_|not_|check|excludes)/.test(type);
}
