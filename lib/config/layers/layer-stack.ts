import type { ClientContext } from '../../common/client-context.js';
import { CoalescedTask } from '../../common/coalesced-task.js';
import { NacosError } from '../../common/nacos.error.js';
import { documentId } from '../../transport/protocol/document.js';
import type { CacheFolder } from '../../common/storage/cache-folder.js';
import type { DocumentStore } from '../documents/document-store.js';
import type { DocumentVersion } from '../documents/document-version.js';
import { WatchedDocument } from '../documents/watched-document.js';
import { formatOf, preloadParser } from '../formats/parse-document.js';
import type { BindingSpec } from '../values/binding.js';
import type { ConfigValues, Layer } from '../values/config-values.js';
import { treeOfObject } from '../values/tree-builder.js';
import { ValuesBuilder } from '../values/values-builder.js';
import { DocumentLayer } from './document-layer.js';
import { FirstLoad } from './first-load.js';
import { LastGoodCopies } from './last-good-copies.js';
import type { ConfigSettings, LayerSpec } from './layer-plan.js';
import { LiveValues } from './live-values.js';
import { LocalFiles } from './local-files.js';
import { findOutcome, type LayerOutcomes } from './outcomes.js';

type Edits = ReadonlyMap<DocumentLayer, DocumentVersion>;

/** Loads the layers, and then lets an edit become the live values only if the merged values pass every check. */
export class LayerStack {
  /** Once the app runs, a bad version is rejected instead of stopping it. */
  hasStarted = false;
  private readonly layers: readonly DocumentLayer[];
  private readonly defaults: Layer;
  private readonly overrides: Layer;
  private readonly files: LocalFiles;
  private readonly firstLoad: FirstLoad;
  private readonly builder: ValuesBuilder;
  private live?: LiveValues;
  private readonly task = new CoalescedTask(() => this.applyCandidates());
  private isClosed = false;

  constructor(
    specs: readonly LayerSpec[],
    private readonly store: DocumentStore,
    cache: CacheFolder,
    private readonly settings: ConfigSettings,
    { log, problems }: ClientContext,
    moduleName?: string,
  ) {
    const { appName, profiles, config, startupTimeoutMs } = settings;
    const documentIds = specs.filter(({ file }) => !file).map(({ key }) => documentId(key));
    // One app may reject what another takes. An app with no name is known by what it imports.
    const app = [appName ?? documentIds.join(), ...profiles, moduleName].join(' ').trim();
    const lastGood = new LastGoodCopies(cache, app, store.grayIdentity);
    const context = { ...store.context, role: 'layer', copies: lastGood } as const;
    this.layers = specs.map((spec) => {
      const document = new WatchedDocument(spec.key, { ...context, isFile: spec.file !== undefined });
      return new DocumentLayer(spec, document, settings, this);
    });
    this.files = new LocalFiles(
      this.layers.filter(({ spec }) => spec.file),
      problems,
    );
    this.firstLoad = new FirstLoad(this.layers, {
      lastGood,
      connection: store.connection,
      timeoutMs: startupTimeoutMs,
      log,
    });
    this.builder = new ValuesBuilder(settings);
    this.defaults = { layer: 'defaults', tree: treeOfObject('config.defaults', config.defaults ?? {}) };
    this.overrides = { layer: 'overrides', tree: treeOfObject('config.overrides', config.overrides ?? {}) };
  }

  get outcomes(): LayerOutcomes {
    const layers = this.layers.filter(({ spec }) => !spec.file);
    return {
      list: () =>
        layers.map(({ spec, document }) => ({ key: spec.key, refresh: spec.refresh, outcome: findOutcome(document) })),
      changed$: this.store.reportChanged$,
    };
  }

  /** `bindings` are checked before anything is saved as good. */
  async load(bindings: readonly BindingSpec[]): Promise<LiveValues> {
    for (const layer of this.layers) this.store.addLayer(layer);
    const formats = this.layers.map(
      ({ spec }) => spec.file?.format ?? formatOf(spec.key.dataId, undefined, this.settings.config.fileExtension),
    );
    // Awaited even if no document needs it: an import that outlives a short test makes Jest fail.
    await Promise.all([...formats.map(preloadParser), this.files.load()]);
    await this.firstLoad.wait();

    this.hasStarted = true;
    const edits = this.candidates();
    const live = new LiveValues(await this.build(edits));
    for (const spec of bindings) live.bind(spec);
    this.commit(edits);
    this.firstLoad.announce();
    this.live = live;
    this.applyEdits();
    return live;
  }

  /** Called by a layer that has a new candidate, or a new error. */
  applyEdits(): void {
    if (this.live) void this.task.run();
    else this.firstLoad.check();
  }

  close(): void {
    this.isClosed = true;
    this.files.close();
    for (const layer of this.layers) this.store.stopWatching(layer);
    this.firstLoad.check();
    this.live?.close();
  }

  private async applyCandidates(): Promise<void> {
    const live = this.live!;
    // Together first, as two edits may need each other. Then singly, so that a bad one holds up no other document.
    const edits = this.candidates();
    if (edits.size > 1 && !(await this.tryEdits(live, edits))) return;
    const rejected = [];
    for (const [layer, version] of edits) {
      const error = await this.tryEdits(live, new Map([[layer, version]]));
      if (error) rejected.push({ layer, version, error });
    }
    // An edit that went live may have made a rejected one valid.
    if (rejected.length > 0 && rejected.length < edits.size) return this.applyEdits();
    for (const { layer, version, error } of rejected) layer.document.reject(version, error);
  }

  /** Gives the reason if the edits are rejected. */
  private async tryEdits(live: LiveValues, edits: Edits): Promise<NacosError | undefined> {
    try {
      const values = await this.build(edits);
      if (!this.isClosed) live.replace(values, () => this.commit(edits));
      return undefined;
    } catch (error) {
      if (error instanceof NacosError) return error;
      return new NacosError('VALUE_INVALID', `Checking the values failed with ${(error as Error).name}.`);
    }
  }

  private candidates(): Edits {
    return new Map(
      this.layers.flatMap((layer) => (layer.document.candidate ? [[layer, layer.document.candidate]] : [])),
    );
  }

  private commit(edits: Edits): void {
    for (const [layer, version] of edits) {
      layer.document.accept(version);
      // `refresh: false` keeps the first content that is not stale.
      if (!layer.spec.refresh && version.source !== 'snapshot') this.store.stopWatching(layer);
    }
  }

  private build(edits: Edits): Promise<ConfigValues> {
    const documents = this.layers.flatMap((layer) => layer.asLayer(edits.get(layer)));
    return this.builder.build([this.defaults, ...documents, this.overrides]);
  }
}
