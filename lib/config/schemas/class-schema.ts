import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { ValidationError } from 'class-validator';
import { NacosError } from '../../common/nacos.error.js';
import { frozenCopy } from '../values/scalar.js';
import { type ClassLibraries, ClassReader, type ConfigClass, loadClassLibraries } from './describe-class.js';
import { Shape } from './shape.js';

export type { ConfigClass };

type Result = StandardSchemaV1.Result<unknown>;

/** A class in the role of a schema: class-transformer builds it, and class-validator checks it. */
export class ClassSchema {
  readonly shape: Shape;
  private readonly libraries: ClassLibraries;
  private readonly reader: ClassReader;

  constructor(private readonly type: ConfigClass) {
    this.libraries = loadClassLibraries(type);
    this.reader = new ClassReader(this.libraries);
    this.shape = new Shape([this.reader.describe(type)]);
    if (this.shape.names.length === 0) {
      throw new NacosError(
        'INVALID_ARGUMENT',
        `The class ${type.name} has no property with a class-validator decorator.`,
      );
    }
  }

  readonly validate = (input: unknown = {}): Result | Promise<Result> => {
    if (typeof input !== 'object' || Array.isArray(input)) return { issues: [{ message: 'must be a map' }] };
    const { transformer, validator } = this.libraries;
    const { targetMaps } = this.reader;
    const instance = transformer.plainToInstance(this.type, input, { exposeDefaultValues: true, targetMaps });
    const resultOf = (errors: ValidationError[]): Result =>
      errors.length > 0 ? { issues: this.issuesOf(errors, []) } : { value: this.freeze(instance) };
    // A class whose properties only have defaults is no mistake here.
    const options = { forbidUnknownValues: false };
    // `validateSync` would skip an asynchronous rule with no word.
    return this.reader.hasAsyncRules
      ? validator.validate(instance, options).then(resultOf)
      : resultOf(validator.validateSync(instance, options));
  };

  private issuesOf(errors: readonly ValidationError[], parent: readonly string[]): StandardSchemaV1.Issue[] {
    return errors.flatMap(({ target, property, value, constraints = {}, children = [] }) => {
      const path = [...parent, this.reader.keyOf(target, property)];
      const message = Object.entries(constraints)
        .map(([rule, text]) => text || `it breaks the rule ${rule}`)
        .join(', ');
      // A rule with `each` does not tell which item broke it, so each gets its other readings.
      const items = Array.isArray(value) ? value.map((_, index) => ({ message, path: [String(index)] })) : [];
      const own = message === '' ? [] : [{ message, path, issues: items }];
      return [...own, ...this.issuesOf(children, path)];
    });
  }

  /** All readers get the same instance. */
  private freeze(value: unknown): unknown {
    if (Array.isArray(value)) return Object.freeze(value.map((item) => this.freeze(item)));
    if (!this.reader.isInstance(value)) return frozenCopy(value);
    for (const [name, field] of Object.entries(value)) Reflect.set(value, name, this.freeze(field));
    return Object.freeze(value);
  }
}
