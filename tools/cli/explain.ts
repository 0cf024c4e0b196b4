import type { NacosClient } from '../../lib/client/nacos-client.js';
import { quote } from '../../lib/common/log.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { isCipherDocument } from '../../lib/config/documents/filter-chain.js';
import { planLayers } from '../../lib/config/layers/layer-plan.js';
import type { ConfigValues } from '../../lib/config/values/config-values.js';
import { namesOf } from '../../lib/config/values/key-path.js';
import { table, type Terminal } from './terminal.js';
import { describeUnusedProfile, findUnusedProfiles } from './unused-profiles.js';

interface AppValues {
  readonly values: ConfigValues;
  readonly documentNames: string;
  readonly unusedProfiles: readonly string[];
}

/** Merges the app's documents as the module does. */
export async function loadValues(client: NacosClient): Promise<AppValues> {
  const { settings, transport } = client.parts;
  const layers = planLayers(settings);
  if (layers.length === 0) throw new NacosError('INVALID_OPTIONS', 'Give --app-name, NACOS_APP_NAME or --import.');
  const encrypted = layers.find(({ key }) => isCipherDocument(key));
  if (encrypted) {
    throw new NacosError('INVALID_OPTIONS', `${encrypted.key.dataId} is encrypted, and only the app has its cipher.`);
  }
  // An app may start without an optional document that it cannot read. A command's result would be wrong without it.
  const read = await Promise.all(layers.map(async ({ key }) => ({ key, stored: await transport.config.read(key) })));
  const { values } = await client.parts.layers.load();
  const documentNames = layers.map(({ key }) => key.dataId).join(', ');
  return { values, documentNames, unusedProfiles: await findUnusedProfiles(read, settings) };
}

/** Lists each key at or below `prefix`, with the document that gives it. */
export async function explain(
  client: NacosClient,
  prefix: string,
  showsValues: boolean,
  terminal: Terminal,
): Promise<void> {
  const { values, documentNames, unusedProfiles } = await loadValues(client);
  for (const profile of unusedProfiles) terminal.log.warn(describeUnusedProfile(profile));
  const rows: { key: string; layer?: string; variant?: string; hides: string[]; value?: string | null }[] = [];
  values.root.find(namesOf(prefix))?.forEachScalar((scalar, key) => {
    const { layer, variant, hides = [] } = values.explain(key) ?? {};
    const value = showsValues ? (values.placeholders.tryResolve(scalar)?.text ?? null) : undefined;
    rows.push({ key, layer, variant, hides: hides.map((origin) => origin.layer), value });
  }, prefix);
  if (rows.length === 0) {
    throw new NacosError(
      'KEY_NOT_FOUND',
      `None of ${documentNames} has ${prefix === '' ? 'a key' : `the key ${quote(prefix)}`}.`,
    );
  }
  const cells = rows.map(({ key, layer = '', variant, hides, value }) => {
    const shown = value === null ? '(it is encrypted, or a placeholder has no value)' : JSON.stringify(value);
    return [key, variant ? `${layer} (${variant})` : layer, hides.join(', ') || '-', ...(showsValues ? [shown] : [])];
  });
  terminal.result({ keys: rows }, table([['KEY', 'FROM', 'HIDES', ...(showsValues ? ['VALUE'] : [])], ...cells]));
}
