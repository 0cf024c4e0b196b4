import { NacosError } from '../../common/nacos.error.js';
import { documentId } from '../../protocol/document.js';
import type { CacheFolder } from '../../storage/cache-folder.js';
import type { DocumentStore } from '../documents/document-store.js';
import { SavedCopies } from '../documents/saved-copies.js';
import { formatOf, preloadParser } from '../formats/parse-document.js';
import type { BindingSpec } from '../values/binding.js';
import type { ConfigValues, Layer } from '../values/config-values.js';
import { treeOfObject } from '../values/tree-builder.js';
import { ValuesBuilder } from '../values/values-builder.js';
import { DocumentLayer, type ParsedVersion } from './document-layer.js';
import { FirstLoad } from './first-load.js';
import { type ConfigSettings, planLayers } from './layer-plan.js';
import { LiveValues } from './live-values.js';

type Edits = ReadonlyMap<DocumentLayer, ParsedVersion>;

/** Loads the layers, and then lets an edit become the live values only if all of them hold up with it. */
export class LayerStack {
  private readonly layers: readonly DocumentLayer[];
  private readonly defaults: Layer;
  private readonly overrides: Layer;
  private readonly firstLoad: FirstLoad;
  private readonly builder: ValuesBuilder;
  private live?: LiveValues;
  private applying = false;
  private outdated = false;
  private closed = false;

  constructor(
    private readonly store: DocumentStore,
    cache: CacheFolder,
    private readonly settings: ConfigSettings,
    moduleName?: string,
  ) {
    const { appName, profiles, config, startupTimeoutMs } = settings;
    const specs = planLayers(settings);
    // One app may reject what another takes. An app with no name is known by what it imports.
    const app = [appName ?? specs.map(({ key }) => documentId(key)).join(), ...profiles, moduleName].join(' ').trim();
    const lastGood = new SavedCopies(cache, ['config-last-good', app]);
    this.layers = specs.map((spec) => new DocumentLayer(spec, settings, store.services, lastGood, () => this.onNews()));
    this.firstLoad = new FirstLoad(this.layers, startupTimeoutMs, store.services.log);
    this.builder = new ValuesBuilder(settings);
    this.defaults = { layer: 'defaults', tree: treeOfObject('config.defaults', config.defaults ?? {}) };
    this.overrides = { layer: 'overrides', tree: treeOfObject('config.overrides', config.overrides ?? {}) };
  }

  /** `bindings` are checked before anything is saved as good. */
  async load(bindings: readonly BindingSpec[]): Promise<LiveValues> {
    for (const layer of this.layers) this.store.attach(layer.spec.key, layer);
    const formats = this.layers.map(({ key }) => formatOf(key.dataId, undefined, this.settings.config.fileExtension));
    // Awaited even if no document needs it: an import that outlives a short test makes Jest fail.
    await Promise.all([...formats.map(preloadParser), this.firstLoad.wait()]);

    for (const layer of this.layers) layer.started = true;
    const edits = this.pendingEdits();
    const live = new LiveValues(await this.build(edits));
    for (const spec of bindings) live.bind(spec);
    this.commit(edits);
    this.firstLoad.announce();
    this.live = live;
    this.onNews();
    return live;
  }

  close(): void {
    this.closed = true;
    for (const layer of this.layers) if (layer.document) this.store.detach(layer);
    this.firstLoad.notify();
    this.live?.close();
  }

  private onNews(): void {
    this.outdated = true;
    if (!this.live) this.firstLoad.notify();
    else if (!this.applying) void this.applyPending(this.live);
  }

  private async applyPending(live: LiveValues): Promise<void> {
    this.applying = true;
    while (this.outdated && !this.closed) {
      this.outdated = false;
      // Together first, as two edits may need each other. Then singly, so that a bad one holds up no other document.
      const edits = this.pendingEdits();
      if (edits.size > 1 && !(await this.tryEdits(live, edits))) continue;
      const refusals = [];
      for (const [layer, parsed] of edits) {
        const error = await this.tryEdits(live, new Map([[layer, parsed]]));
        if (error) refusals.push({ layer, parsed, error });
      }
      if (refusals.length > 0 && refusals.length < edits.size) this.outdated = true;
      else for (const { layer, parsed, error } of refusals) layer.refuse(parsed.version, error);
    }
    this.applying = false;
  }

  /** Gives the reason if the edits are refused. */
  private async tryEdits(live: LiveValues, edits: Edits): Promise<NacosError | undefined> {
    try {
      const values = await this.build(edits);
      if (!this.closed) live.replace(values, () => this.commit(edits));
      return undefined;
    } catch (error) {
      if (error instanceof NacosError) return error;
      return new NacosError('VALUE_INVALID', `Checking the values failed with ${(error as Error).name}.`);
    }
  }

  private pendingEdits(): Edits {
    return new Map(
      this.layers.flatMap((layer) => (layer.candidate && !layer.closed ? [[layer, layer.candidate]] : [])),
    );
  }

  private commit(edits: Edits): void {
    for (const [layer, parsed] of edits) {
      layer.commit(parsed);
      // `refresh: false` keeps the first content that is not stale.
      if (!layer.spec.refresh && parsed.version.source !== 'snapshot') this.store.detach(layer);
    }
  }

  private build(edits: Edits): Promise<ConfigValues> {
    const documents = this.layers.flatMap((layer) => layer.asLayer(edits.get(layer)));
    return this.builder.build([this.defaults, ...documents, this.overrides]);
  }
}
