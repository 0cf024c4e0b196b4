import { isPromise } from 'node:util/types';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { ValidationError } from 'class-validator';
import { NacosError } from '../../common/nacos.error.js';
import { frozenCopy } from '../values/scalar.js';
import { DeclaredType } from './declared-type.js';
import { ClassReader, type ConfigClass } from './describe-class.js';

type ClassResult = StandardSchemaV1.Result<unknown>;

/** A class in the role of a schema: class-transformer builds it, and class-validator checks it. */
export class ClassSchema {
  readonly shape: DeclaredType;
  readonly mayCoerce = true;
  private readonly reader: ClassReader;

  constructor(private readonly type: ConfigClass) {
    this.reader = new ClassReader(type);
    this.shape = new DeclaredType([this.reader.describe(type)]);
    if (this.shape.names.size === 0) {
      throw new NacosError(
        'INVALID_ARGUMENT',
        `The class ${type.name} has no property with a class-validator decorator.`,
      );
    }
  }

  readonly validate = (input: unknown = {}, mayWait: boolean): ClassResult | Promise<ClassResult> => {
    if (typeof input !== 'object' || Array.isArray(input)) return { issues: [{ message: 'must be a map' }] };
    const { transformer, validator, targetMaps, constraints } = this.reader;
    const instance = transformer.plainToInstance(this.type, input, { exposeDefaultValues: true, targetMaps });
    const toResult = (errors: ValidationError[]): ClassResult =>
      errors.length > 0 ? { issues: this.listIssues(errors, []) } : { value: this.freeze(instance) };
    // A class whose properties only have defaults is no mistake here.
    const options = { forbidUnknownValues: false };
    if (mayWait || constraints.some(({ async }) => async)) return validator.validate(instance, options).then(toResult);
    return this.watchRules(() => toResult(validator.validateSync(instance, options)));
  };

  /** `validateSync` takes a rule that returns a promise for passed. If one does, this gives a promise too. */
  private watchRules(validate: () => ClassResult): ClassResult | Promise<never> {
    let isAsync = false;
    const rules = new Map(this.reader.constraints.map(({ instance }) => [instance, Reflect.get(instance, 'validate')]));
    for (const [rule, original] of rules) {
      rule.validate = (...args): boolean => {
        const answer = original.apply(rule, args);
        if (!isPromise(answer)) return answer;
        answer.catch(() => undefined);
        return (isAsync = true);
      };
    }
    try {
      const result = validate();
      return isAsync ? Promise.reject(new Error('A rule is asynchronous.')) : result;
    } finally {
      for (const [rule, original] of rules) rule.validate = original;
    }
  }

  private listIssues(errors: readonly ValidationError[], parent: readonly string[]): StandardSchemaV1.Issue[] {
    return errors.flatMap(({ target, property, constraints = {}, children = [] }) => {
      const path = [...parent, this.reader.findKey(target, property)];
      const message = Object.entries(constraints)
        .map(([rule, text]) => text || `it breaks the rule ${rule}`)
        .join(', ');
      return [...(message === '' ? [] : [{ message, path }]), ...this.listIssues(children, path)];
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
