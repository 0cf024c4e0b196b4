import {
  ABSENT,
  ANYTHING,
  type Describe,
  describeMembers,
  describeScalar,
  type Description,
  NULL,
} from './declared-type.js';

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

/** The variants of a kind, such as `loose_object`, differ only in what they do with the rest. */
const VARIANT = /^(?:loose|strict)_|_with_rest$/;

const KINDS: Record<string, (schema: ValibotSchema) => Description> = {
  string: ({ pipe }) => ({ type: 'string', refusesEmpty: pipe?.some(isFormatRule) }),
  literal: ({ literal }) => ({ constants: [literal] }),
  picklist: ({ options }) => ({ constants: options }),
  enum: ({ options }) => ({ constants: options }),
  null: NULL,
  object: (map) => ({ type: 'map', members: describeMembers(map.entries, describeValibot), rest: describeRest(map) }),
  record: ({ value }) => ({ type: 'map', rest: describeValibot(value) }),
  array: ({ item }) => ({ type: 'list', rest: describeValibot(item) }),
  tuple: (list) => ({ type: 'list', members: describeMembers(list.items, describeValibot), rest: describeRest(list) }),
  // A getter with a parameter chooses by the input.
  lazy: ({ getter }) => (getter.length === 0 ? { anyOf: [describeValibot(getter())] } : {}),
};

export function describeValibot(part: unknown): Describe {
  const schema = part as ValibotSchema;
  return () => (KINDS[schema.type.replace(VARIANT, '')] ?? describeOther)(schema);
}

function describeRest({ type, rest }: ValibotSchema): Describe | undefined {
  if (rest) return describeValibot(rest);
  return type === 'object' ? undefined : ANYTHING;
}

function describeOther({ type, options, pipe, wrapped }: ValibotSchema): Description {
  if (/^(?:union|variant|intersect)$/.test(type)) return { anyOf: options.map(describeValibot) };
  const checked = /^(?:any|unknown)$/.test(type) && pipe?.slice(1).find(({ kind }) => kind === 'schema');
  if (checked) return { anyOf: [describeValibot(checked)], preprocess: 'value' };
  if (!wrapped) return describeScalar(type);
  const absent = /^(?:optional|exact_optional|undefinedable|nullish)$/.test(type) ? [ABSENT] : [];
  return { anyOf: [describeValibot(wrapped), ...absent, ...(type.startsWith('null') ? [NULL] : [])] };
}

function isFormatRule({ kind, type }: ValibotSchema): boolean {
  return kind === 'validation' && !/^(?:max_|not_|check|excludes)/.test(type);
}
