import type { ClientContext } from '../../common/client-context.js';
import { CoalescedTask } from '../../common/coalesced-task.js';
import { closedError, NacosError } from '../../common/nacos.error.js';
import type { CacheFolder } from '../../common/storage/cache-folder.js';
import { withTimeout } from '../../common/waiting.js';
import { documentId } from '../../transport/protocol/document.js';
import type { Transport } from '../../transport/transport.js';
import type { DocumentStore } from '../documents/document-store.js';
import type { DocumentVersion } from '../documents/document-version.js';
import { WatchedDocument } from '../documents/watched-document.js';
import { formatOf, preloadParser } from '../formats/parse-document.js';
import type { BindingSpec } from '../values/binding.js';
import type { ConfigValues, Layer } from '../values/config-values.js';
import { treeOfObject } from '../values/tree-builder.js';
import { ValuesBuilder } from '../values/values-builder.js';
import { type DocumentLayer, type ParsedVersion, parseVersion } from './document-layer.js';
import { FirstLoad } from './first-load.js';
import { LastGoodCopies } from './last-good-copies.js';
import type { ConfigSettings, LayerSpec } from './layer-plan.js';
import { LiveValues } from './live-values.js';
import { LocalFiles } from './local-files.js';
import { findOutcome, type LayerOutcomes } from './outcomes.js';

type Edit = readonly [DocumentLayer, ParsedVersion];

interface StackParts {
  readonly documents: DocumentStore;
  readonly transport: Transport;
  readonly cache: CacheFolder;
  readonly settings: ConfigSettings;
  readonly context: ClientContext;
  /** The name of a further `NacosModule`. */
  readonly name?: string;
}

/** What a Nest app gives to the load. Unlike a script, such an app may start on a last good copy. */
export interface ConfiguredApp {
  /** They are checked before anything is saved as good. */
  findBindings(): Promise<readonly BindingSpec[]>;
}

/** After the deadline of the start, for the disk and the filters. */
const GRACE_MS = 5000;

/** Loads the layers, and then lets an edit become the live values only if the merged values pass every check. */
export class LayerStack {
  readonly outcomes: LayerOutcomes;
  private readonly layers: readonly DocumentLayer[];
  private readonly defaults: Layer;
  private readonly overrides: Layer;
  private readonly files: LocalFiles;
  private readonly lastGood: LastGoodCopies;
  private readonly firstLoad: FirstLoad;
  private readonly builder: ValuesBuilder;
  private readonly inUse = new Map<DocumentLayer, ParsedVersion>();
  /** Versions that have parsed and are not in use. One that was rejected is tried again with each other edit. */
  private readonly candidates = new Map<DocumentLayer, ParsedVersion>();
  /** The one loop. Versions that come and go during a run are skipped. */
  private readonly loop = new CoalescedTask(() => this.applyEdits());
  private live?: LiveValues;
  private isClosed = false;

  constructor(
    specs: readonly LayerSpec[],
    private readonly parts: StackParts,
  ) {
    const { documents, transport, cache, settings, context, name } = parts;
    const { appName, profiles, config, startupTimeoutMs: timeoutMs } = settings;
    const documentIds = specs.filter(({ file }) => !file).map(({ key }) => documentId(key));
    // One app may reject what another takes. An app with no name is known by what it imports.
    const app = [appName ?? documentIds.join(), ...profiles, name].join(' ').trim();
    this.lastGood = new LastGoodCopies(cache, app, documents.grayIdentity);
    const notify = (): void => (this.live ? void this.loop.run() : this.firstLoad.wake());
    this.layers = specs.map((spec) => {
      const shared = {
        ...documents.context,
        role: 'layer',
        copies: this.lastGood,
        isFile: Boolean(spec.file),
      } as const;
      return { spec, document: new WatchedDocument(spec.key, shared, notify) };
    });
    this.files = new LocalFiles(this.layers, context.problems);
    this.firstLoad = new FirstLoad(this.layers, { lastGood: this.lastGood, transport, timeoutMs, log: context.log });
    this.builder = new ValuesBuilder(settings);
    this.defaults = { layer: 'defaults', tree: treeOfObject('config.defaults', config.defaults ?? {}) };
    this.overrides = { layer: 'overrides', tree: treeOfObject('config.overrides', config.overrides ?? {}) };
    const inNacos = this.layers.filter(({ spec }) => !spec.file);
    this.outcomes = {
      list: () =>
        inNacos.map(({ spec: { key, refresh }, document }) => ({ key, refresh, outcome: findOutcome(document) })),
      changed$: documents.reportChanged$,
    };
  }

  async load(app?: ConfiguredApp): Promise<LiveValues> {
    const { documents, settings } = this.parts;
    for (const { document, spec } of this.layers) documents.addLayer(document, Boolean(spec.file));
    const formats = this.layers.map(
      ({ spec }) => spec.file?.format ?? formatOf(spec.key.dataId, undefined, settings.config.fileExtension),
    );
    // Awaited even if no document needs it: an import that outlives a short test makes Jest fail.
    await Promise.all([...formats.map(preloadParser), this.files.load()]);
    const parsed = await withTimeout(this.parseFirstVersions(), settings.startupTimeoutMs + GRACE_MS, () => {
      throw new NacosError('UNAVAILABLE', 'Loading the config did not end in time. A filter or the disk may hang.');
    });

    const bindings = await app?.findBindings();
    this.lastGood.isOnTrial = app !== undefined;
    const latest = await this.tryStart(parsed, bindings);
    const live =
      latest instanceof NacosError && bindings ? ((await this.startOnCopies(parsed, bindings)) ?? latest) : latest;
    if (live instanceof NacosError) throw live;
    this.live = live;
    // It rejects what a copy stands in for, and takes the edits that came during the start.
    const firstRun = this.loop.run();
    if (live !== latest) await firstRun;
    this.firstLoad.announce();
    return live;
  }

  /** The app's providers are built, so later reads play no part in `restart-needed`, and the versions in use are good. */
  endBuild(handledPrefixes: readonly string[]): void {
    this.live!.startReads.stop(handledPrefixes);
    this.reportRestarts([...this.inUse]);
    this.lastGood.isOnTrial = false;
    for (const [{ document }, { version }] of this.inUse) if (version.source === 'server') document.saveCopy();
  }

  close(): void {
    this.isClosed = true;
    this.files.close();
    for (const { document } of this.layers) this.parts.documents.stopWatching(document);
    this.firstLoad.wake();
    this.live?.close();
  }

  private async parseFirstVersions(): Promise<Map<DocumentLayer, ParsedVersion | NacosError>> {
    const parsed = new Map<DocumentLayer, ParsedVersion | NacosError>();
    const parse = async (layer: DocumentLayer, version: DocumentVersion): Promise<void> => {
      const result = await parseVersion(layer, version, this.parts, false);
      if (layer.spec.file && result instanceof NacosError) throw result;
      parsed.set(layer, result);
    };
    // A bad local file has no saved copy, so it fails the start without a wait for Nacos.
    for (const layer of this.layers) {
      const { answer } = layer.document.lastRead;
      if (layer.spec.file && answer) await parse(layer, answer);
    }
    const versions = [...(await this.firstLoad.findVersions())].filter(([layer]) => !parsed.has(layer));
    await Promise.all(versions.map(([layer, version]) => parse(layer, version)));
    return parsed;
  }

  private async tryStart(
    parsed: ReadonlyMap<DocumentLayer, ParsedVersion | NacosError>,
    bindings?: readonly BindingSpec[],
  ): Promise<LiveValues | NacosError> {
    const edits: Edit[] = [];
    for (const [layer, result] of parsed) {
      if (result instanceof NacosError) return result;
      edits.push([layer, result]);
    }
    return this.tryValues(edits, (values) => {
      const live = new LiveValues(values);
      for (const spec of bindings ?? []) live.bind(spec);
      live.startReads.isRecording = bindings !== undefined;
      this.commit(edits);
      return live;
    });
  }

  /** Keeps what the running app kept: the last good copy of one document, or else of all that were edited since. */
  private async startOnCopies(
    parsed: ReadonlyMap<DocumentLayer, ParsedVersion | NacosError>,
    bindings: readonly BindingSpec[],
  ): Promise<LiveValues | undefined> {
    const copies: Edit[] = [];
    for (const layer of parsed.keys()) {
      const stored = layer.spec.file ? undefined : (await layer.document.findLatest())?.stored;
      // A document that is absent was deleted, and does not come back.
      const copy = stored && (await this.lastGood.load(layer.spec.key));
      if (!copy || copy.stored?.md5 === stored.md5) continue;
      const result = await parseVersion(layer, copy, this.parts, false);
      if (!(result instanceof NacosError)) copies.push([layer, result]);
    }
    for (const used of listSubsets(copies).reverse()) {
      const live = await this.tryStart(new Map([...parsed, ...used]), bindings);
      if (live instanceof LiveValues) return live;
    }
    return undefined;
  }

  private async applyEdits(): Promise<void> {
    if (!(await this.parseNewVersions())) return;
    const errors = new Map<DocumentLayer, NacosError>();
    // An edit that goes live may make a rejected one valid.
    while (await this.applyLargestGoodSet(errors));
    for (const [layer, { version }] of this.candidates) layer.document.reject(version, errors.get(layer)!);
  }

  /** Gives whether there is a new candidate. */
  private async parseNewVersions(): Promise<boolean> {
    let hasNew = false;
    for (const layer of this.layers) {
      const version = await layer.document.findLatest();
      if (this.candidates.get(layer)?.version !== version) this.candidates.delete(layer);
      if (!version || !layer.document.needsCheck(version)) continue;
      const result = await parseVersion(layer, version, this.parts, true);
      if (result instanceof NacosError) layer.document.reject(version, result);
      else this.candidates.set(layer, result);
      hasNew ||= this.candidates.has(layer);
    }
    return hasNew;
  }

  /** If no set passes, `errors` has the reason why each candidate fails alone. */
  private async applyLargestGoodSet(errors: Map<DocumentLayer, NacosError>): Promise<boolean> {
    const live = this.live!;
    for (const edits of listSubsets([...this.candidates])) {
      const error = await this.tryValues(edits, (values) => {
        const before = live.swap(values);
        this.commit(edits);
        this.reportRestarts(edits);
        live.tell(before);
      });
      if (!error) return true;
      errors.set(edits[0]![0], error);
    }
    return false;
  }

  /** Merges, expands and checks. `use` may still throw, as long as it has changed nothing. */
  private async tryValues<T>(edits: readonly Edit[], use: (values: ConfigValues) => T): Promise<T | NacosError> {
    const versions = new Map([...this.inUse, ...edits]);
    const contents = this.layers.flatMap((layer) => versions.get(layer)?.content ?? []);
    try {
      const values = await this.builder.build([this.defaults, ...contents, this.overrides]);
      return this.isClosed ? closedError() : use(values);
    } catch (error) {
      if (error instanceof NacosError) return error;
      return new NacosError('VALUE_INVALID', `Checking the values failed with ${(error as Error).name}.`);
    }
  }

  private commit(edits: readonly Edit[]): void {
    for (const [layer, parsed] of edits) {
      this.inUse.set(layer, parsed);
      this.candidates.delete(layer);
      layer.document.accept(parsed.version);
      // `refresh: false` keeps the first content that is not stale.
      if (!layer.spec.refresh && parsed.version.source !== 'snapshot')
        this.parts.documents.stopWatching(layer.document);
    }
  }

  private reportRestarts(edits: readonly Edit[]): void {
    const { startReads } = this.live!;
    startReads.check(new Map(edits.map(([{ document }, { content }]) => [document, content?.tree])));
    for (const { document } of this.layers) document.setRestartReason(startReads.explainRestart(document));
  }
}

/** Largest first: all, as edits may need each other; all but one; and each alone, so that bad ones hold up no other. */
function listSubsets<T>(items: readonly T[]): (readonly T[])[] {
  const allButOne = items.length > 2 ? items.map((_, index) => items.toSpliced(index, 1)) : [];
  return [...(items.length > 1 ? [items] : []), ...allButOne, ...items.map((item) => [item])];
}
