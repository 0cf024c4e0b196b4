import { type NacosSettings, resolveSettings } from '../../lib/client/options/settings.js';
import { WITHOUT_CONNECTION } from '../../lib/transport/connection.options.js';
import type { Clock } from '../../lib/common/clock.js';
import type { ConfigCipher } from '../../lib/config/config.options.js';
import { type LayerSpec, planAllLayers } from '../../lib/config/layers/layer-plan.js';
import { DEFAULT_GROUP } from '../../lib/transport/protocol/names.js';
import type { NacosOverrideOptions } from './testing.options.js';

export interface OfflineSettings extends NacosSettings {
  /** Holds the test's values. */
  readonly valuesLayer: LayerSpec;
}

/** No timer is set, and nothing runs out. */
export const STOPPED_CLOCK: Clock = { now: () => 0, timeOfDay: () => 0, after: () => () => {}, every: () => () => {} };

/** Files are read once, since a watch would hold a timer. */
export function offlineLayers(settings: OfflineSettings): LayerSpec[] {
  const layers = planAllLayers(settings).map((spec) => (spec.file ? { ...spec, refresh: false } : spec));
  return [...layers, settings.valuesLayer];
}

/** Real ciphers and filters call key services. */
const NO_CIPHER: ConfigCipher = { encrypt: (content) => ({ content }), decrypt: ({ content }) => content };

/** The app's own options, less all that would reach outside the process. No real variable is read. */
export function offlineSettings(options: unknown, given: NacosOverrideOptions, name?: string): OfflineSettings {
  const variables = { NACOS_APP_NAME: given.appName, NACOS_PROFILES: [given.profiles ?? []].flat().join() };
  const isObject = typeof options === 'object' && options !== null;
  const offline = isObject
    ? { ...options, ...WITHOUT_CONNECTION, requestTimeoutMs: undefined, enabled: true, replicas: undefined }
    : options;
  const settings = resolveSettings(offline, variables, name);

  const { appName = 'app', namespace, config, registration } = settings;
  // Named as one of the app's own, so that the start does not warn of having none.
  const dataId = `${appName}.test-values.json`;
  const key = Object.freeze({ dataId, group: config.group ?? DEFAULT_GROUP, namespace });
  const valuesLayer: LayerSpec = { key, kind: 'import', refresh: true };
  const imports = (config.imports ?? []).map((each) => {
    const entry = typeof each === 'string' ? { dataId: each } : each;
    return Object.hasOwn(given.documents ?? {}, entry.dataId) ? entry : { ...entry, optional: true };
  });
  return {
    ...settings,
    valuesLayer,
    // Nacos checks a registration over HTTP more strictly.
    connection: {
      ...settings.connection,
      transport: isObject && 'transport' in options && options.transport === 'http' ? 'http' : 'grpc',
    },
    electionName: appName,
    intervals: { ...settings.intervals, refreshMs: Infinity, reportMs: Infinity, pollMs: Infinity },
    // They name real ports, and would hide the instances that the test sets.
    naming: { ...settings.naming, fixedServices: new Map() },
    config: { ...config, imports, filters: undefined, cipher: NO_CIPHER },
    registration: {
      ...registration,
      ip: registration.ip ?? '127.0.0.1',
      networkInterface: undefined,
      subnet: undefined,
      drainMs: 0,
    },
  };
}
