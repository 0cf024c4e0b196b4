import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { redact } from '../redact.js';
import { ConfigNode } from '../values/config-node.js';
import { AS_BIGINT, AS_BOOLEAN, AS_NUMBER, AS_STRING } from '../values/conversions.js';
import { namesOf } from '../values/key-path.js';
import type { Placeholders } from '../values/placeholders.js';
import { frozenCopy, type Scalar } from '../values/scalar.js';
import { type CompiledSchema, compileSchema, type ConfigSchema } from './config-schema.js';
import { type Location, SchemaInput } from './schema-input.js';
import type { ShapeType } from './shape.js';

type Result = StandardSchemaV1.Result<unknown>;

/** An issue, with the fields that Zod, Valibot and ArkType add to the standard's. */
interface Issue extends StandardSchemaV1.Issue {
  readonly code?: unknown;
  readonly kind?: unknown;
  readonly errors?: unknown;
  readonly issues?: unknown;
}

interface Source {
  readonly root: ConfigNode;
  readonly placeholders: Placeholders;
  describeKey(key: string): string;
}

const MAX_REPORTED_ISSUES = 10;
/** Most schemas report all issues at once and need a handful of rounds. This ends one that reports them singly. */
const MAX_ROUNDS = 200;
/** Where Valibot's and ArkType's messages go on to show the input. */
const QUOTED_INPUT = / but received .*|(?<=: )Received .*| \(was .*/s;
const EXPECTED: Record<ShapeType, string> = {
  string: AS_STRING.expected,
  number: AS_NUMBER.expected,
  boolean: AS_BOOLEAN.expected,
  bigint: AS_BIGINT.expected,
  list: 'a list',
  map: 'a map',
};

/** Runs a schema on the values below a prefix, until it accepts them or there is no other way to read them. */
export class SchemaCheck {
  private readonly input: SchemaInput;
  private readonly schema: CompiledSchema;
  /** For each key, the most useful issue that the schema gave for any of its readings. */
  private readonly issuesByKey = new Map<string, Issue>();

  constructor(
    private readonly source: Source,
    private readonly prefix: string,
    schema: ConfigSchema,
  ) {
    this.schema = compileSchema(schema);
    const node = source.root.find(namesOf(prefix)) ?? new ConfigNode('');
    this.input = new SchemaInput({ key: prefix, node, shape: this.schema.shape }, source.placeholders);
  }

  /** For `config.schema`, which may be asynchronous. */
  async run(): Promise<unknown> {
    this.input.listsDeclaredOnly = true;
    const rounds = this.rounds();
    let round = rounds.next();
    while (!round.done) {
      round = rounds.next(await Promise.resolve(this.validate(round.value)).catch((error) => this.thrown(error)));
    }
    return round.value;
  }

  runSync(): unknown {
    const rounds = this.rounds();
    let round = rounds.next();
    while (!round.done) {
      const result = this.validate(round.value);
      if ('then' in result) {
        result.catch(() => undefined);
        throw new NacosError(
          'VALUE_INVALID',
          `The schema for ${this.source.describeKey(this.prefix)} threw, or is asynchronous. Only config.schema may be.`,
        );
      }
      round = rounds.next(result);
    }
    return round.value;
  }

  private *rounds(): Generator<unknown, unknown, Result> {
    const { input } = this;
    for (let round = 1; ; round++) {
      const { version } = input;
      input.mismatches.clear();
      const result = yield input.build();
      // The copy also reads the maps that the schema has returned without reading them.
      const output = result.issues ? undefined : frozenCopy(result.value);
      if (input.failure) throw input.failure;
      if (input.version > version && round < MAX_ROUNDS) continue;
      if (!result.issues && input.mismatches.size === 0) {
        input.isOver = true;
        return output;
      }
      const refused = this.learnFrom([...(result.issues ?? [])]);
      if (input.version === version || round >= MAX_ROUNDS) throw this.errorFor(refused);
    }
  }

  private validate(input: unknown): Result | Promise<Result> {
    try {
      return this.schema.validate(input);
    } catch (error) {
      return this.thrown(error);
    }
  }

  private thrown(error: unknown): Result {
    return { issues: [{ message: `the schema threw: ${messageOf(error)}` }] };
  }

  /** Gives the refused keys. */
  private learnFrom(issues: readonly Issue[]): Map<string, ConfigNode | undefined> {
    const refused = new Map<string, ConfigNode | undefined>();
    const toRetry = new Map<ConfigNode | undefined, Location>();
    for (const issue of issues) {
      const { key, node } = this.input.locate(pathOf(issue));
      refused.set(key, node);
      const earlier = this.issuesByKey.get(key);
      if (!earlier || (isAboutType(earlier) && !isAboutType(issue))) this.issuesByKey.set(key, issue);
      for (const path of innermostPaths(issue, [])) {
        const inner = this.input.locate(path);
        toRetry.set(inner.node, inner);
      }
    }
    for (const { key, node, shape } of this.input.mismatches.values()) {
      refused.set(key, node);
      this.issuesByKey.set(key, { message: `must be ${shape.types.map((type) => EXPECTED[type]).join(' or ')}` });
    }
    for (const location of toRetry.values()) this.input.tryNextReading(location);
    return refused;
  }

  private errorFor(refused: Map<string, ConfigNode | undefined>): NacosError {
    const lines = [...refused].slice(0, MAX_REPORTED_ISSUES).map(([key, node]) => {
      // A rule that compares two keys may quote the other one.
      const values = this.source.placeholders.secrets();
      const addValue = (scalar: Scalar): void => {
        const { text, value } = this.source.placeholders.tryResolve(scalar) ?? scalar;
        values.push(text, String(value));
      };
      for (const each of node ? [node, ...(node.occurrences ?? [])] : []) each.forEachScalar(addValue);
      const message = redact(this.issuesByKey.get(key)!.message.replace(QUOTED_INPUT, ''), values);
      return `${key === '' ? 'the whole' : this.source.describeKey(key)}${node ? '' : ' is missing'}: ${message}`;
    });
    if (refused.size > lines.length) lines.push(`and ${refused.size - lines.length} more`);
    return new NacosError('VALUE_INVALID', `The config fails its schema: ${lines.join('; ')}.`);
  }
}

function pathOf(issue: Issue): PropertyKey[] {
  return Array.from(issue.path ?? [], (step) => (typeof step === 'object' ? step.key : step));
}

/** A union reports at its own path, and keeps what its branches refused inside the issue. */
function innermostPaths(issue: Issue, base: readonly PropertyKey[]): PropertyKey[][] {
  const path = [...base, ...pathOf(issue)];
  const inner = issue.errors ?? issue.issues;
  if (!Array.isArray(inner)) return [path];
  // ArkType's inner issues have whole paths; Zod's and Valibot's go on from the union.
  const innerBase = 'ctx' in issue ? base : path;
  const paths = (inner.flat() as Issue[]).flatMap((branch) => innermostPaths(branch, innerBase));
  const deeper = paths.filter(({ length }) => length > path.length);
  return deeper.length > 0 ? deeper : [path];
}

/** "Too short" says more than "not a string", which was only about the reading. */
function isAboutType({ code, kind }: Issue): boolean {
  return code === 'invalid_type' || code === 'domain' || kind === 'schema';
}
