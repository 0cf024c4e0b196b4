import { ANYTHING, type Describe, type Description, membersOf } from './shape.js';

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
  return () => descriptionOf(schema as ValibotSchema);
}

function descriptionOf(schema: ValibotSchema): Description {
  const rest = schema.rest ? describeValibot(schema.rest) : ANYTHING;
  switch (schema.type) {
    case 'string':
    case 'number':
    case 'boolean':
    case 'bigint':
      return { type: schema.type };
    case 'literal':
      return { constants: [schema.literal] };
    case 'picklist':
    case 'enum':
      return { constants: schema.options };
    case 'null':
      return { constants: [null] };
    case 'object':
      return { type: 'map', members: membersOf(schema.entries, describeValibot), otherKeys: 'ignored' };
    case 'loose_object':
    case 'strict_object':
    case 'object_with_rest':
      return { type: 'map', members: membersOf(schema.entries, describeValibot), rest };
    case 'record':
      return { type: 'map', rest: describeValibot(schema.value) };
    case 'array':
      return { type: 'list', rest: describeValibot(schema.item) };
    case 'tuple':
    case 'loose_tuple':
    case 'strict_tuple':
    case 'tuple_with_rest':
      return { type: 'list', members: membersOf(schema.items, describeValibot), rest };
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
    case 'nullable':
    case 'nullish':
      return { anyOf: [describeValibot(schema.wrapped), () => ({ constants: [null] })] };
    default:
      return schema.wrapped ? { anyOf: [describeValibot(schema.wrapped)] } : {};
  }
}
