import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { redact } from '../redact.js';
import { ConfigNode } from '../values/config-node.js';
import { AS_BIGINT, AS_BOOLEAN, AS_NUMBER, AS_STRING, type Conversion } from '../values/conversions.js';
import { joinKey, namesOf } from '../values/key-path.js';
import type { Placeholders } from '../values/placeholders.js';
import { frozenCopy, type Scalar } from '../values/scalar.js';
import { type CompiledSchema, compileSchema, type ConfigSchema, type ValidationResult } from './config-schema.js';
import { type InputKey, SchemaInput } from './schema-input.js';

interface CheckedValues {
  readonly placeholders: Placeholders;
  find(key: string): ConfigNode | undefined;
  describeKey(key: string): string;
}

type Conversions = Partial<Record<string, Conversion>>;

const MAX_REPORTED_ISSUES = 10;
/** Where Valibot's and ArkType's messages go on to show the input. */
const QUOTED_INPUT = / but received .*|(?<=: )Received .*| \(was .*/s;
/** The fields in which Zod, Valibot and ArkType give the limit that a value has passed. */
const LIMIT_FIELDS = ['minimum', 'maximum', 'requirement', 'rule'];
const MISSING = new ConfigNode('');
const CONVERSIONS: Conversions = { string: AS_STRING, number: AS_NUMBER, boolean: AS_BOOLEAN, bigint: AS_BIGINT };

/** Runs a schema once on the values below a prefix. */
export class SchemaCheck {
  private readonly schema: CompiledSchema;
  private readonly top: InputKey;
  private readonly input: SchemaInput;

  constructor(
    private readonly values: CheckedValues,
    prefix: string,
    schema: ConfigSchema,
    /** `config.schema` may be asynchronous. */
    private readonly isWholeConfig = false,
  ) {
    this.input = new SchemaInput(values.placeholders, isWholeConfig);
    this.schema = compileSchema(schema);
    this.top = { key: prefix, node: values.find(prefix) ?? MISSING, type: this.schema.shape };
  }

  /** For the whole config it may give a promise. */
  run(): unknown {
    const result = this.validate();
    if (!('then' in result)) return this.finish(result);
    if (this.isWholeConfig) return result.catch(toIssue).then((settled) => this.finish(settled));
    result.catch(() => undefined);
    throw new NacosError(
      'VALUE_INVALID',
      `The schema for ${this.values.describeKey(this.top.key)} threw, or is asynchronous. Only config.schema may be.`,
    );
  }

  private validate(): ValidationResult | Promise<ValidationResult> {
    const value = this.input.build(this.top);
    try {
      return this.schema.validate(value, this.isWholeConfig);
    } catch (error) {
      return toIssue(error);
    }
  }

  private finish(result: ValidationResult): unknown {
    const refused = new Map<string, readonly [InputKey, StandardSchemaV1.Issue]>();
    for (const issue of result.issues ?? []) {
      const at = this.locate(issue);
      if (!refused.has(at.key)) refused.set(at.key, [at, issue]);
    }
    for (const at of this.schema.mayCoerce ? this.input.mismatches : []) {
      const expected = at.type!.types.map((type) => CONVERSIONS[type]?.expected ?? `a ${type}`).join(' or ');
      if (expected && !refused.has(at.key)) refused.set(at.key, [at, { message: `must be ${expected}` }]);
    }
    if (!result.issues && refused.size === 0) return frozenCopy(result.value);
    const lines = [...refused.values()].slice(0, MAX_REPORTED_ISSUES).map(([at, issue]) => this.describe(at, issue));
    if (refused.size > lines.length) lines.push(`and ${refused.size - lines.length} more`);
    throw new NacosError('VALUE_INVALID', `The config fails its schema: ${lines.join('; ')}.`);
  }

  private locate({ path = [] }: StandardSchemaV1.Issue): InputKey {
    return Array.from(path).reduce<InputKey>(({ key, node, type }, step) => {
      const name = String(typeof step === 'object' ? step.key : step);
      const isItem = /^\d+$/.test(name) && type?.takes('list') === true;
      // The item of a text with commas has no node of its own.
      const child = node.child(name) ?? node.find(namesOf(name)) ?? (isItem && !node.isList ? node : MISSING);
      return { key: joinKey(key, name, isItem), node: child, type: type?.member(name) };
    }, this.top);
  }

  private describe({ key, node, type }: InputKey, issue: StandardSchemaV1.Issue): string {
    const { placeholders } = this.values;
    // A rule that compares two keys may quote the other one.
    const texts = placeholders.secrets();
    const addValue = (scalar: Scalar): void => {
      const { text, value } = placeholders.tryResolve(scalar) ?? scalar;
      texts.push(text, String(value));
    };
    for (const each of [node, ...(node.occurrences ?? [])]) each.forEachScalar(addValue);
    const limits = LIMIT_FIELDS.map((field): unknown => Reflect.get(issue, field)).filter(Number.isFinite);
    const declared = [...(type?.constants ?? []), ...limits].map(String);
    const message = redact(issue.message.replace(QUOTED_INPUT, ''), texts, declared);
    return `${key === '' ? 'the whole' : this.values.describeKey(key)}${node === MISSING ? ' is missing' : ''}: ${message}`;
  }
}

function toIssue(error: unknown): ValidationResult {
  return { issues: [{ message: `the schema threw: ${messageOf(error)}` }] };
}
