import { basename, extname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import { absolutePath } from '../../common/option-schemas.js';
import type { DocumentKey } from '../../transport/protocol/document.js';
import { DEFAULT_GROUP, nameProblem } from '../../transport/protocol/names.js';
import type { ConfigOptions } from '../config.options.js';
import { type FileFormat, formatOfFile } from '../formats/parse-document.js';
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
  readonly file?: { readonly path: string; readonly format: FileFormat; readonly override: boolean };
}

/** The documents of Nacos, with `config.files` below and above them. Lowest first. */
export function planAllLayers(settings: ConfigSettings): LayerSpec[] {
  const files = planFiles(settings);
  const above = files.filter(({ file }) => file!.override);
  return [...files.filter(({ file }) => !file!.override), ...planLayers(settings), ...above];
}

/** The Nacos documents of the merged values, lowest first. */
export function planLayers({ enabled, appName, profiles, namespace, config }: ConfigSettings): LayerSpec[] {
  if (!enabled) return [];
  const { group = DEFAULT_GROUP, fileExtension = 'yaml', imports = [], appDocuments = true } = config;
  const imported = imports.map((given): LayerSpec => {
    const { dataId, optional, refresh = true, ...own } = typeof given === 'string' ? { dataId: given } : given;
    const key = Object.freeze({ dataId, group: own.group ?? group, namespace: own.namespace ?? namespace });
    return { key, kind: optional ? 'optional' : 'import', refresh };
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

  const specs = withoutRepeats(imported);
  // One of the app's own that is imported keeps the import's place, and those that rank below it stay below it.
  let place = specs.length;
  for (const spec of own.reverse()) {
    const knownPlace = findPlace(specs, spec);
    if (knownPlace === -1) specs.splice(place, 0, spec);
    else place = Math.min(place, knownPlace);
  }
  return specs;
}

function planFiles({ config: { files = [] }, profiles }: ConfigSettings): LayerSpec[] {
  const entries = files.map((given) => (typeof given === 'string' ? { path: given } : given));
  const listed = new Set(entries.map(({ path }) => absolutePath(path)));
  const specs = entries.flatMap(({ path: given, optional, override = false }) => {
    const variants = profiles.map((each) => nameVariant(given, each)).filter((name) => !listed.has(absolutePath(name)));
    return [given, ...variants].map((name): LayerSpec => {
      const key = Object.freeze({ dataId: name, group: '', namespace: '' });
      const file = { path: absolutePath(name), format: formatOfFile(given)!, override };
      return { key, kind: optional || name !== given ? 'optional' : 'import', refresh: true, file };
    });
  });
  return withoutRepeats(specs);
}

/** `application.yaml` has `application-dev.yaml`, as in Spring. `.env` has `.env.dev`, as in other Node tools. */
function nameVariant(path: string, profile: string): string {
  const extension = extname(path);
  if (extension === '' || /^\.env\./i.test(basename(path))) return `${path}.${profile}`;
  return `${path.slice(0, -extension.length)}-${profile}${extension}`;
}

/** What is listed twice takes the higher place. */
function withoutRepeats(specs: readonly LayerSpec[]): LayerSpec[] {
  return specs.filter((spec, index) => findPlace(specs, spec) === index);
}

function findPlace(specs: readonly LayerSpec[], { key, file }: LayerSpec): number {
  return specs.findLastIndex((other) => (file ? other.file?.path === file.path : isDeepStrictEqual(other.key, key)));
}
