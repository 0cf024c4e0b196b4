import type { ConfigOptions } from '../config.options.js';
import { withStepLimit } from '../limits.js';
import { PlainTexts } from '../secrets/plain-texts.js';
import { builtInLookup, type BuiltInNames } from './built-in-names.js';
import { ConfigValues, type Layer } from './config-values.js';
import type { PlaceholderContext } from './expander.js';
import { pathOf } from './key-path.js';
import { randomLookup } from './random-values.js';

export interface ValueSettings {
  readonly appName?: string;
  readonly profiles: readonly string[];
  /** Spring Cloud's names that the module's options answer. */
  readonly builtInNames?: BuiltInNames;
  readonly config: Pick<ConfigOptions, 'schema' | 'literal' | 'decrypt'>;
}

/** Makes the values of one app from its layers, at the start and for each edit. One build must end before the next starts. */
export class ValuesBuilder {
  private readonly plainTexts: PlainTexts;
  private readonly context: PlaceholderContext;

  constructor(private readonly settings: ValueSettings) {
    const { literal = [], decrypt } = settings.config;
    this.plainTexts = new PlainTexts(decrypt);
    this.context = {
      listVariables: () => listVariables(settings),
      builtIn: builtInLookup(settings.builtInNames),
      random: randomLookup(),
      literal: literal.map(pathOf),
      plainTexts: this.plainTexts.byCiphertext,
    };
  }

  /** A layer whose `tree` is the same object as in the last build costs only its placeholders. Lowest first. */
  async build(layers: readonly Layer[]): Promise<ConfigValues> {
    let values = new ConfigValues(layers, this.context);
    // Decrypting may be asynchronous, so the first pass only finds the secrets that are new.
    while (await this.plainTexts.addMissing(values.placeholders.ciphertexts(), values.describeKey.bind(values))) {
      values = new ConfigValues(layers, this.context);
    }
    const { schema } = this.settings.config;
    if (schema) await withStepLimit(values.applySchema(schema), 'config.schema');
    this.plainTexts.keepOnly(values.placeholders.ciphertexts());
    return values;
  }
}

function listVariables({ appName, profiles }: ValueSettings): Map<string, string> {
  const variables = new Map(Object.entries(process.env as Record<string, string>));
  if (appName !== undefined) variables.set('spring.application.name', appName);
  if (profiles.length > 0) variables.set('spring.profiles.active', profiles.join());
  return variables;
}
