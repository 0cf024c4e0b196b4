import { basename, extname } from 'node:path';
import { absolutePath } from '../../common/option-schemas.js';
import { formatOfFile } from '../formats/parse-document.js';
import { type ConfigSettings, type LayerSpec, planLayers } from './layer-plan.js';

/** The documents of Nacos, with `config.files` below and above them. Lowest first. */
export function planAllLayers(settings: ConfigSettings): LayerSpec[] {
  const { config, profiles } = settings;
  const entries = (config.files ?? []).map((given) => (typeof given === 'string' ? { path: given } : given));
  const listed = new Set(entries.map(({ path }) => absolutePath(path)));
  const specs = new Map<string, { spec: LayerSpec; override: boolean }>();
  for (const { path: given, optional = false, override = false } of entries) {
    const format = formatOfFile(given)!;
    const variants = profiles
      .map((profile) => variantOf(given, profile))
      .filter((name) => !listed.has(absolutePath(name)));
    for (const name of [given, ...variants]) {
      const path = absolutePath(name);
      const key = Object.freeze({ dataId: name, group: '', namespace: '' });
      const kind = optional || name !== given ? 'optional' : 'import';
      // A file that is listed twice takes the later place.
      specs.delete(path);
      specs.set(path, { spec: { key, kind, refresh: true, file: { path, format } }, override });
    }
  }
  const specsWith = (override: boolean): LayerSpec[] =>
    [...specs.values()].filter((entry) => entry.override === override).map(({ spec }) => spec);
  return [...specsWith(false), ...planLayers(settings), ...specsWith(true)];
}

/** `application.yaml` has `application-dev.yaml`, as in Spring. `.env` has `.env.dev`, as in other Node tools. */
function variantOf(path: string, profile: string): string {
  const extension = extname(path);
  if (extension === '' || /^\.env\./i.test(basename(path))) return `${path}.${profile}`;
  return `${path.slice(0, -extension.length)}-${profile}${extension}`;
}
