import type * as Transformer from 'class-transformer';
import type * as Validator from 'class-validator';
import { NacosError } from '../../common/nacos.error.js';
import { requirePeer } from '../../common/optional-peer.js';
import { nameOfType } from '../values/conversions.js';
import { ABSENT, type Describe, type Description, type TypeName } from './declared-type.js';

export type ConfigClass = new () => object;

/** What we use of class-transformer's metadata. Its main module does not export it. */
interface TransformerStorage {
  findTypeMetadata(type: ConfigClass, property: string): Transformer.TypeMetadata | undefined;
  findTransformMetadatas(type: ConfigClass, property: string, direction: number): unknown[];
  getExposedMetadatas(type: ConfigClass): Transformer.ExposeMetadata[];
}

type StorageModule = { defaultMetadataStorage: TransformerStorage };
type Rule = ReturnType<Validator.MetadataStorage['getTargetValidationMetadatas']>[number];
type Constraint = ReturnType<Validator.MetadataStorage['getTargetValidatorConstraints']>[number];

const TYPES_BY_NAME: Record<string, TypeName> = {
  String: 'string',
  Number: 'number',
  Boolean: 'boolean',
  BigInt: 'bigint',
  Date: 'date',
  Array: 'list',
  Set: 'list',
  Map: 'map',
};
/** For a property whose declared type the compiler did not record, such as a union or the items of a list. */
const TYPES_BY_RULE: [RegExp, TypeName][] = [
  [/^(?:isInt|isNumber|min|max|isPositive|isNegative|isDivisibleBy)$/, 'number'],
  [/^isBoolean$/, 'boolean'],
  [/^(?:isString|isPort|isUrl|isEmail|isIp|isUuid|matches|isLength|minLength|maxLength|is\w+String)$/, 'string'],
  [/^(?:isArray|array\w+)$/, 'list'],
];
const FORMAT_RULE = /^(?:is(?!String$|Defined$|Optional$|Empty$|NotIn$)\w+|matches|minLength)$/;

/** Reads the names and types of a config class, and of the classes inside it, from their decorators. */
export class ClassReader {
  /** Tells class-transformer the classes that are declared but have no `@Type`. It would leave those unchecked. */
  readonly targetMaps: Transformer.TargetMap[] = [];
  /** The code of each rule of those classes. */
  readonly constraints: Constraint[] = [];
  /** For each class that was met, the key of each property. `@Expose({ name })` makes them differ. */
  private readonly keys = new Map<unknown, Map<string, string>>();
  private readonly descriptions = new Map<ConfigClass, Description>();
  readonly validator: typeof Validator;
  readonly transformer: typeof Transformer;
  private readonly storage: TransformerStorage;

  constructor({ name }: ConfigClass) {
    const load = <T>(peer: string): T =>
      requirePeer<T>(peer, `The class ${name} as a schema`, 'class-validator class-transformer');
    this.validator = load('class-validator');
    this.transformer = load('class-transformer');
    this.storage = load<StorageModule>('class-transformer/cjs/storage.js').defaultMetadataStorage;
  }

  describe(type: ConfigClass): Describe {
    // The keys are set first, so a class that holds itself is read once.
    if (!this.keys.has(type)) this.descriptions.set(type, this.readClass(type));
    return () => this.descriptions.get(type)!;
  }

  isInstance(value: unknown): value is object {
    return typeof value === 'object' && this.keys.has(value?.constructor);
  }

  findKey(instance: object | undefined, property: string): string {
    return this.keys.get(instance?.constructor)?.get(property) ?? property;
  }

  private readClass(type: ConfigClass): Description {
    const metadata = this.validator.getMetadataStorage();
    const rules = metadata.getTargetValidationMetadatas(type, '', false, false);
    this.constraints.push(...rules.flatMap((rule) => metadata.getTargetValidatorConstraints(rule.constraintCls)));

    const defaults = new type() as Record<string, unknown>;
    const properties = [...Object.keys(defaults), ...rules.map(({ propertyName }) => propertyName)];
    const keys = new Map(properties.map((property) => [property, property]));
    for (const { propertyName, options } of this.storage.getExposedMetadatas(type)) {
      if (propertyName !== undefined) keys.set(propertyName, options.name ?? propertyName);
    }
    this.keys.set(type, keys);

    const members = new Map<string, Describe>();
    for (const [property, key] of keys) {
      const own = rules.filter(({ propertyName }) => propertyName === property);
      const description = this.readProperty(type, property, own, defaults[property]);
      // An empty value is absent, unless a rule needs the property and it has no default.
      const isRequired = defaults[property] === undefined && !own.some((rule) => rule.type === 'conditionalValidation');
      members.set(key, () => (isRequired && own.length > 0 ? description : { anyOf: [() => description, ABSENT] }));
    }
    return { type: 'map', members };
  }

  private readProperty(type: ConfigClass, property: string, rules: readonly Rule[], fallback: unknown): Description {
    const { storage, transformer } = this;
    const recorded: unknown = Reflect.getMetadata?.('design:type', type.prototype, property);
    // The compiler writes `Object` when it cannot tell, as for `port = 8080`.
    const declared =
      nameOfType(recorded) === '' || nameOfType(recorded) === 'Object' ? fallback?.constructor : recorded;
    const typeMetadata = storage.findTypeMetadata(type, property);
    const given: unknown = typeMetadata?.typeFunction?.({ newObject: {}, object: {}, property });
    const isNested = rules.some((rule) => rule.type === 'nestedValidation');
    const itemRules = rules.filter(({ each }) => each);
    const ownRules = rules.filter(({ each }) => !each);

    const container = TYPES_BY_NAME[nameOfType(declared)] ?? (itemRules.length > 0 ? 'list' : typeByRules(ownRules));
    const isContainer = container === 'list' || container === 'map';
    const firstItem: unknown = Array.isArray(fallback) ? fallback[0] : undefined;
    const implied = isContainer ? firstItem?.constructor : declared;
    const isImplied = !typeMetadata && (nameOfType(implied) === 'Date' || (isNested && isClass(implied)));
    if (isImplied) this.targetMaps.push({ target: type, properties: { [property]: implied as ConfigClass } });
    const isTransformed =
      storage.findTransformMetadatas(type, property, transformer.TransformationType.PLAIN_TO_CLASS).length > 0;
    if (isNested && !isImplied && !isTransformed && !isClass(given) && !typeMetadata?.options?.discriminator) {
      const reason = 'has @ValidateNested, but no class to check it by. Add @Type(() => ItsClass)';
      throw new NacosError('INVALID_ARGUMENT', `${type.name}.${property} ${reason}.`);
    }

    const valueType = given ?? (isImplied || !isClass(implied) ? implied : undefined);
    const inner = this.readValue(valueType, isContainer ? itemRules : ownRules, typeMetadata);
    const description: Description = isContainer ? { type: container, rest: () => inner } : inner;
    return isTransformed ? { anyOf: [() => description], preprocess: 'text' } : description;
  }

  private readValue(type: unknown, rules: readonly Rule[], typeMetadata?: Transformer.TypeMetadata): Description {
    const discriminator = typeMetadata?.options?.discriminator;
    if (discriminator) {
      const members = new Map<string, Describe>([[discriminator.property, () => ({ type: 'string' })]]);
      const subTypes = discriminator.subTypes.map(({ value }) => this.describe(value as ConfigClass));
      return { anyOf: [...subTypes, () => ({ type: 'map', members })] };
    }
    if (isClass(type)) return { anyOf: [this.describe(type)] };
    const choices: unknown = rules.find(({ name }) => name === 'isIn' || name === 'isEnum')?.constraints[0];
    if (choices) return { constants: Object.values(choices) };
    const refusesEmpty = rules.some(({ name = '' }) => FORMAT_RULE.test(name));
    return { type: TYPES_BY_NAME[nameOfType(type)] ?? typeByRules(rules), refusesEmpty };
  }
}

/** One of the app's own classes, and not `Object`, `Date`, `URL` or the like. */
function isClass(type: unknown): type is ConfigClass {
  return (
    typeof type === 'function' &&
    !(Reflect.get(globalThis, type.name) === type || type.toString().includes('[native code]'))
  );
}

function typeByRules(rules: readonly Rule[]): TypeName | undefined {
  return TYPES_BY_RULE.find(([names]) => rules.some(({ name = '' }) => names.test(name)))?.[1];
}
