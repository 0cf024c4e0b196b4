import { ANYTHING, type Describe, type Description, membersOf } from './shape.js';

// Zod's definitions tell more than its JSON Schema, which hides `preprocess` and `coerce`, and which Zod 3 and Zod Mini
// do not offer. A kind of schema that is not listed here is probed.

interface ZodSchema {
  readonly _zod?: { readonly def: Definition };
  readonly _def?: Zod3Definition;
}

/** The fields of Zod 4's definitions. Each kind has only some. */
interface Definition {
  readonly type: string;
  readonly coerce?: boolean;
  readonly shape: object;
  readonly catchall?: ZodSchema;
  readonly keyType: ZodSchema;
  readonly valueType: ZodSchema;
  readonly element: ZodSchema;
  readonly items: ZodSchema[];
  readonly rest?: ZodSchema | null;
  readonly options: ZodSchema[];
  readonly left: ZodSchema;
  readonly right: ZodSchema;
  readonly innerType?: ZodSchema;
  readonly in: ZodSchema;
  readonly out: ZodSchema;
  readonly getter: () => ZodSchema;
  readonly entries: object;
  readonly values: unknown[];
}

interface Zod3Definition {
  readonly typeName?: string;
  readonly type: ZodSchema;
  readonly schema: ZodSchema;
  readonly effect: { readonly type: string };
  readonly shape: () => object;
  readonly unknownKeys: string;
  readonly catchall: ZodSchema;
  readonly value: unknown;
  readonly values: object;
}

const NULL: Describe = () => ({ constants: [null] });

export function describeZod(schema: object): Describe {
  return () => descriptionOf(definitionOf(schema));
}

function descriptionOf(def: Definition): Description {
  switch (def.type) {
    case 'string':
    case 'number':
    case 'boolean':
    case 'bigint':
      return { type: def.type, coerces: def.coerce };
    case 'template_literal':
      return { type: 'string' };
    case 'literal':
      return { constants: def.values };
    case 'enum':
      return { constants: Object.values(def.entries) };
    case 'null':
      return NULL();
    case 'undefined':
    case 'never':
      return { constants: [] };
    case 'object': {
      const members = membersOf(def.shape, describeZod);
      return {
        type: 'map',
        members,
        ...(def.catchall ? { rest: describeZod(def.catchall) } : { otherKeys: 'ignored' }),
      };
    }
    case 'record': {
      const rest = describeZod(def.valueType);
      const names = describeZod(def.keyType)().constants ?? [];
      return { type: 'map', members: new Map(names.map((name) => [String(name), rest])), rest };
    }
    case 'array':
      return { type: 'list', rest: describeZod(def.element) };
    case 'tuple':
      return {
        type: 'list',
        members: membersOf(def.items, describeZod),
        rest: def.rest ? describeZod(def.rest) : ANYTHING,
      };
    case 'union':
      return { anyOf: def.options.map(describeZod) };
    case 'intersection':
      return { anyOf: [def.left, def.right].map(describeZod) };
    case 'lazy':
      return { anyOf: [describeZod(def.getter())] };
    case 'pipe':
      return takesAnything(def.in)
        ? { anyOf: [describeZod(def.out)], preprocess: 'value' }
        : { anyOf: [describeZod(def.in)] };
    case 'preprocess':
      return { anyOf: [describeZod(def.out)], preprocess: 'value' };
    case 'nullable':
      return { anyOf: [describeZod(def.innerType!), NULL] };
    default:
      // optional, default, catch, readonly and the like.
      return def.innerType ? { anyOf: [describeZod(def.innerType)], catches: def.type === 'catch' } : {};
  }
}

function takesAnything(schema: ZodSchema): boolean {
  const def = definitionOf(schema);
  return def.type === 'pipe' ? takesAnything(def.in) : ['transform', 'any', 'unknown'].includes(def.type);
}

function definitionOf({ _zod, _def }: ZodSchema): Definition {
  return (
    _zod?.def ?? ({ ..._def, ...(_def?.typeName ? fromZod3(_def, _def.typeName) : { type: 'unknown' }) } as Definition)
  );
}

/** The fields that Zod 4 names differently. */
function fromZod3(def: Zod3Definition, typeName: string): Partial<Definition> {
  switch (typeName) {
    case 'ZodObject': {
      const strips = def.unknownKeys === 'strip' && def.catchall._def?.typeName === 'ZodNever';
      const catchall = def.unknownKeys === 'passthrough' ? {} : def.catchall;
      return { type: 'object', shape: def.shape(), catchall: strips ? undefined : catchall };
    }
    case 'ZodArray':
      return { type: 'array', element: def.type };
    case 'ZodBranded':
      return { type: 'branded', innerType: def.type };
    case 'ZodEffects':
      return def.effect.type === 'preprocess'
        ? { type: 'preprocess', out: def.schema }
        : { type: 'effects', innerType: def.schema };
    case 'ZodLiteral':
      return { type: 'literal', values: [def.value] };
    case 'ZodEnum':
    case 'ZodNativeEnum':
      return { type: 'enum', entries: def.values };
    case 'ZodDiscriminatedUnion':
      return { type: 'union' };
    case 'ZodPipeline':
      return { type: 'pipe' };
    default:
      return { type: typeName.slice('Zod'.length).toLowerCase() };
  }
}
