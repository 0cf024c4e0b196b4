import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Environment } from '../../../lib/client/options/environment.js';
import { quote } from '../../../lib/common/log.js';
import { messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import { type ConfigSettings, planLayers } from '../../../lib/config/layers/layer-plan.js';
import { isConfigSchema, SCHEMA_KINDS } from '../../../lib/config/schemas/config-schema.js';
import { addToList, type Flags, optionsOf, settingsOf } from '../flags.js';

interface SchemaModule {
  readonly default?: unknown;
  readonly schema?: unknown;
  /** More of the app's `config` options, such as `defaults` or `decrypt`. */
  readonly config?: object;
}

/** The app's settings with the schema of `--schema`, once for each profile to check. */
export async function appsToCheck(flags: Flags & { schema?: string }, env: Environment): Promise<ConfigSettings[]> {
  if (flags.schema === undefined) return [];
  const { schema, config } = await loadSchema(flags.schema);
  const options = optionsOf(flags);
  const given = Object.entries(options.config as object).filter(([, value]) => value !== undefined);
  const checked = { ...options, config: { ...config, ...Object.fromEntries(given), schema } };
  const profileSets = typeof flags.profiles === 'string' ? addToList(flags.profiles).map((set) => set.split('+')) : [];
  const apps = (profileSets.length > 0 ? profileSets : [undefined]).map((profiles) =>
    settingsOf({ ...checked, profiles }, env),
  );
  if (planLayers(apps[0]!).length > 0) return apps;
  throw new NacosError('INVALID_OPTIONS', 'The flag --schema needs --app-name, NACOS_APP_NAME or --import.');
}

async function loadSchema(path: string): Promise<Pick<SchemaModule, 'schema' | 'config'>> {
  const loaded = (await import(pathToFileURL(resolve(path)).href).catch((error: unknown) => {
    const cure = 'It must be a module that Node can import, such as a file in dist/.';
    throw new NacosError('INVALID_ARGUMENT', `Cannot load the schema ${quote(path)}: ${messageOf(error)}. ${cure}`);
  })) as SchemaModule;
  // The exports of a CommonJS module arrive as its default export.
  for (const exported of [loaded, (loaded.default ?? {}) as SchemaModule]) {
    const schema = [exported.default, exported.schema].find(isConfigSchema);
    if (schema) return { schema, config: exported.config };
  }
  throw new NacosError('INVALID_ARGUMENT', `${quote(path)} must export, as default or as schema, ${SCHEMA_KINDS}.`);
}
