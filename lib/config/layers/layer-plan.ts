import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import { documentId, type DocumentKey } from '../../transport/protocol/document.js';
import { DEFAULT_GROUP, nameProblem } from '../../transport/protocol/names.js';
import type { ConfigOptions } from '../config.options.js';
import type { FileFormat } from '../formats/parse-document.js';
import type { ValueSettings } from '../values/values-builder.js';

export interface ConfigSettings extends ValueSettings {
  /** `false` skips all documents of Nacos. */
  readonly enabled: boolean;
  readonly namespace: string;
  readonly startupTimeoutMs: number;
  readonly config: ConfigOptions;
}

export interface LayerSpec {
  readonly key: DocumentKey;
  /**
   * An `import` must exist. One of the `app`'s own documents may be absent, but only if the server says so. An `optional`
   * one may also be skipped in an outage, and deleted while the app runs.
   */
  readonly kind: 'import' | 'app' | 'optional';
  readonly refresh: boolean;
  /** For one of `config.files`. Its `key` has the path as it was given, and no group or namespace. */
  readonly file?: { readonly path: string; readonly format: FileFormat };
}

/** The Nacos documents of the merged values, lowest first. */
export function planLayers({ enabled, appName, profiles, namespace, config }: ConfigSettings): LayerSpec[] {
  if (!enabled) return [];
  const { group = DEFAULT_GROUP, fileExtension = 'yaml', imports = [], appDocuments = true } = config;
  const imported = imports.map((given): LayerSpec => {
    const entry = typeof given === 'string' ? { dataId: given } : given;
    return {
      key: Object.freeze({
        dataId: entry.dataId,
        group: entry.group ?? group,
        namespace: entry.namespace ?? namespace,
      }),
      kind: entry.optional ? 'optional' : 'import',
      refresh: entry.refresh ?? true,
    };
  });
  const suffixes = ['', `.${fileExtension}`, ...profiles.map((profile) => `-${profile}.${fileExtension}`)];
  const own = (appName === undefined || !appDocuments ? [] : suffixes).map((suffix): LayerSpec => {
    const dataId = `${appName}${suffix}`;
    const problem = nameProblem('dataId', dataId);
    if (problem) {
      throw new NacosError('INVALID_OPTIONS', `The dataId ${quote(dataId)}, from appName and profiles, ${problem}.`);
    }
    return { key: Object.freeze({ dataId, group, namespace }), kind: 'app', refresh: true };
  });

  // A document that is imported twice takes the higher place.
  const placeOf = (specs: readonly LayerSpec[], { key }: LayerSpec): number =>
    specs.findLastIndex((other) => documentId(other.key) === documentId(key));
  const specs = imported.filter((spec, index) => placeOf(imported, spec) === index);
  // One of the app's own that is imported keeps the import's place, and those that rank below it stay below it.
  let place = specs.length;
  for (const spec of own.reverse()) {
    const knownPlace = placeOf(specs, spec);
    if (knownPlace === -1) specs.splice(place, 0, spec);
    else place = Math.min(place, knownPlace);
  }
  return specs;
}
