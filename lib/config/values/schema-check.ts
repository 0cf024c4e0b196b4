import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { redact } from '../redact.js';
import { ConfigNode } from './config-node.js';
import { namesOf } from './key-path.js';
import type { Placeholders } from './placeholders.js';
import { type Location, SchemaInput } from './schema-input.js';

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

/** Runs a schema on the values below a prefix, until it accepts them or there is no other way to read them. */
export class SchemaCheck {
  private readonly input: SchemaInput;
  private readonly top: ConfigNode;
  /** For each key, the most telling thing that the schema said about any of its readings. */
  private readonly complaints = new Map<string, Issue>();

  constructor(
    private readonly source: Source,
    private readonly prefix: string,
    private readonly schema: StandardSchemaV1,
  ) {
    this.top = source.root.find(namesOf(prefix)) ?? new ConfigNode('');
    this.input = new SchemaInput(this.top, prefix, source.placeholders);
  }

  async run(): Promise<unknown> {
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
    for (let round = 1; ; round++) {
      const { lessons } = this.input;
      let result = yield this.input.build(true);
      if (this.input.cycle) throw this.input.cycle;
      if (this.input.lessons > lessons && round < MAX_ROUNDS) continue;
      // Once more without proxies, since a schema may hand back the very objects that it was given.
      if (!result.issues) result = yield this.input.build(false);
      if (!result.issues) return result.value;
      const refused = this.learnFrom([...result.issues]);
      if (this.input.lessons === lessons || round >= MAX_ROUNDS) throw this.refusal(refused);
    }
  }

  private validate(input: unknown): Result | Promise<Result> {
    try {
      return this.schema['~standard'].validate(input);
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
      const earlier = this.complaints.get(key);
      if (!earlier || (isAboutType(earlier) && !isAboutType(issue))) this.complaints.set(key, issue);
      for (const path of innermostPaths(issue, [])) {
        const inner = this.input.locate(path);
        toRetry.set(inner.node, inner);
      }
    }
    for (const location of toRetry.values()) this.input.tryNextReading(location);
    return refused;
  }

  private refusal(refused: Map<string, ConfigNode | undefined>): NacosError {
    const lines = [...refused].slice(0, MAX_REPORTED_ISSUES).map(([key, node]) => {
      const values: string[] = [];
      node?.forEachScalar((scalar) => {
        const { text, value } = this.source.placeholders.tryResolve(scalar) ?? scalar;
        values.push(text, String(value));
      });
      const message = redact(this.complaints.get(key)!.message.replace(QUOTED_INPUT, ''), values);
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
