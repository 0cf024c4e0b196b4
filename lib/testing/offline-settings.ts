import type { ConfigCipher } from '../config/config.options.js';
import type { LayerSpec } from '../config/layers/layer-plan.js';
import type { ConnectionOptions } from '../client/options/nacos.options.js';
import { type NacosSettings, resolveSettings } from '../client/options/settings.js';
import { DEFAULT_GROUP } from '../protocol/names.js';
import type { NacosOverrideOptions } from './testing.options.js';

export interface OfflineSettings extends NacosSettings {
  /** Holds the test's values. */
  readonly topLayer: LayerSpec;
}

/** In a unit test these are often blank or half set. The type makes sure that no new one is forgotten. */
const NO_CONNECTION: Record<Exclude<keyof ConnectionOptions, 'namespace' | 'startupTimeoutMs'>, undefined | false> = {
  serverAddr: undefined,
  endpoint: undefined,
  clusterConf: undefined,
  contextPath: undefined,
  transport: undefined,
  grpcPort: undefined,
  grpcPortOffset: undefined,
  tls: undefined,
  username: undefined,
  password: undefined,
  accessKey: undefined,
  secretKey: undefined,
  signatureRegionId: undefined,
  credentials: undefined,
  cacheDir: false,
  cacheName: undefined,
  requestTimeoutMs: undefined,
};

/** Real ciphers and filters call key services. */
const NO_CIPHER: ConfigCipher = { encrypt: (content) => ({ content }), decrypt: ({ content }) => content };

/** The app's own options, less all that would reach outside the process. No real variable is read. */
export function offlineSettings(options: unknown, given: NacosOverrideOptions, name?: string): OfflineSettings {
  const variables = { NACOS_APP_NAME: given.appName, NACOS_PROFILES: [given.profiles ?? []].flat().join() };
  const isObject = typeof options === 'object' && options !== null;
  const offline = isObject ? { ...options, ...NO_CONNECTION, replicas: undefined } : options;
  const settings = resolveSettings(offline, variables, name);

  const { appName, namespace, config, registration } = settings;
  // Named as one of the app's own, so that the start does not warn of having none.
  const dataId = `${appName ?? 'app'}.test-values.json`;
  const key = Object.freeze({ dataId, group: config.group ?? DEFAULT_GROUP, namespace });
  const topLayer: LayerSpec = { key, kind: 'import', refresh: true };
  const imports = (config.imports ?? []).map((each) => {
    const entry = typeof each === 'string' ? { dataId: each } : each;
    return Object.hasOwn(given.documents ?? {}, entry.dataId) ? entry : { ...entry, optional: true };
  });
  return {
    ...settings,
    topLayer,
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
