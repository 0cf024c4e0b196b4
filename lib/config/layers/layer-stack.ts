import { type Observable, Subject } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { CoalescedTask } from '../../common/coalesced-task.js';
import { closedError, NacosError } from '../../common/nacos.error.js';
import type { CacheFolder } from '../../common/storage/cache-folder.js';
import { withTimeout } from '../../common/waiting.js';
import { documentId } from '../../transport/protocol/document.js';
import type { Transport } from '../../transport/transport.js';
import type { DocumentStore, StoreSettings } from '../documents/document-store.js';
import { preloadParser } from '../formats/parse-document.js';
import type { BindingSpec } from '../values/binding.js';
import type { ConfigValues, Layer } from '../values/config-values.js';
import { treeOfObject } from '../values/tree-builder.js';
import { ValuesBuilder } from '../values/values-builder.js';
import { DocumentLayer, type Edit, type LayerContext } from './document-layer.js';
import { FileLayer } from './file-layer.js';
import { announceStart, findFirstVersions } from './first-load.js';
import { LastGoodCopies } from './last-good-copies.js';
import type { ConfigSettings, LayerSpec } from './layer-plan.js';
import { LiveValues } from './live-values.js';

type FirstVersions = ReadonlyMap<DocumentLayer, Edit | NacosError>;

interface StackParts {
  readonly documents: DocumentStore;
  readonly transport: Transport;
  readonly cache: CacheFolder;
  readonly settings: ConfigSettings & StoreSettings;
  readonly context: ClientContext;
  /** The name of a further `NacosModule`. */
  readonly name?: string;
}

/** After the deadline of the start, for the disk and the filters. */
const GRACE_MS = 5000;

/** Loads the layers, and then lets an edit become the live values only if the merged values pass every check. */
export class LayerStack {
  /** The layers that are not local files. */
  readonly inNacos: readonly DocumentLayer[];
  /** Fires when the `outcome` of one may be new. */
  readonly changed$: Observable<void>;
  private readonly layers: readonly DocumentLayer[];
  private readonly context: LayerContext;
  private readonly documents: DocumentStore;
  private readonly defaults: Layer;
  private readonly overrides: Layer;
  private readonly builder: ValuesBuilder;
  private live?: LiveValues;
  private isClosed = false;

  constructor(specs: readonly LayerSpec[], { documents, transport, cache, settings, context, name }: StackParts) {
    const { appName, profiles, config, connection } = settings;
    const documentIds = specs.filter(({ file }) => !file).map(({ key }) => documentId(key));
    // One app may reject what another takes. An app with no name is known by what it imports.
    const app = [appName ?? documentIds.join(), ...profiles, name].join(' ').trim();
    const copies = new LastGoodCopies(cache, ['config-last-good', app], connection?.gray);
    const changed = new Subject<void>();
    this.context = { ...documents.context, role: 'layer', copies, settings, log: context.log, transport, changed };
    this.documents = documents;
    this.changed$ = documents.activity.changed$;
    this.layers = specs.map((spec) => new (spec.file ? FileLayer : DocumentLayer)(spec, this.context));
    this.inNacos = this.layers.filter(({ spec }) => !spec.file);
    this.builder = new ValuesBuilder(settings);
    this.defaults = { layer: 'defaults', tree: treeOfObject('config.defaults', config.defaults ?? {}) };
    this.overrides = { layer: 'overrides', tree: treeOfObject('config.overrides', config.overrides ?? {}) };
  }

  /** A Nest app gives its bindings, which must pass before anything is saved as good. Only it may start on a last good copy. */
  async load(findBindings?: () => Promise<readonly BindingSpec[]>): Promise<LiveValues> {
    if (this.isClosed) throw closedError();
    const { settings, copies, changed } = this.context;
    this.documents.layers = this.layers;
    for (const layer of this.inNacos) this.documents.sync.add(layer);
    // Awaited even if no document needs it: an import that outlives a short test makes Jest fail.
    const parsers = this.layers.map((layer) => preloadParser(layer.findFormat()));
    const files = this.layers.filter((layer) => layer instanceof FileLayer);
    await Promise.all([...parsers, ...files.map((file) => file.load())]);
    const parsed = await withTimeout(this.parseFirstVersions(), settings.startupTimeoutMs + GRACE_MS, () => {
      throw new NacosError('UNAVAILABLE', 'Loading the config did not end in time. A filter or the disk may hang.');
    });

    const bindings = await findBindings?.();
    copies.isOnTrial = bindings !== undefined;
    const error = await this.tryStart(parsed, bindings);
    if (error && !(bindings && (await this.startOnCopies(parsed, bindings)))) throw error;
    // The one loop. Versions that come and go during a run are skipped.
    const loop = new CoalescedTask(() => this.applyEdits());
    changed.subscribe(() => void loop.run());
    // It rejects what a copy stands in for, and takes the edits that came during the start.
    const firstRun = loop.run();
    if (error) await firstRun;
    announceStart(this.layers, this.context);
    return this.live!;
  }

  /** The app's providers are built, so later reads play no part in `restart-needed`, and the versions in use are good. */
  endBuild(): void {
    this.live!.startReads.stop();
    this.live!.startReads.check(this.layers, (layer) => layer.inUse !== undefined);
    this.context.copies.isOnTrial = false;
    for (const layer of this.layers) if (layer.inUse?.source === 'server') layer.saveCopy();
  }

  close(): void {
    this.isClosed = true;
    for (const layer of this.layers) this.documents.sync.remove(layer);
    this.context.changed.next();
    this.live?.close();
  }

  private async parseFirstVersions(): Promise<FirstVersions> {
    const parsed = new Map<DocumentLayer, Edit | NacosError>();
    // A bad local file has no saved copy, so it fails the start without a wait for Nacos.
    for (const layer of this.layers) {
      const result = layer.spec.file && layer.lastRead.answer && (await layer.parse(layer.lastRead.answer));
      if (result instanceof NacosError) throw result;
      if (result) parsed.set(layer, result);
    }
    const versions = [...(await findFirstVersions(this.layers, this.context))].filter(([layer]) => !parsed.has(layer));
    await Promise.all(versions.map(async ([layer, version]) => parsed.set(layer, await layer.parse(version))));
    return parsed;
  }

  private async tryStart(parsed: FirstVersions, bindings?: readonly BindingSpec[]): Promise<NacosError | void> {
    const results = [...parsed.values()];
    const error = results.find((result) => result instanceof NacosError);
    if (error) return error;
    return this.tryValues(results as Edit[], (values) => {
      const live = new LiveValues(values);
      for (const spec of bindings ?? []) live.bind(spec);
      live.startReads.isStarting = bindings !== undefined;
      this.commit(results as Edit[]);
      this.live = live;
    });
  }

  /** Keeps what the running app kept: the last good copy of one document, or else of all that were edited since. */
  private async startOnCopies(parsed: FirstVersions, bindings: readonly BindingSpec[]): Promise<boolean> {
    const copies: [DocumentLayer, Edit][] = [];
    for (const layer of this.inNacos.filter((each) => parsed.has(each))) {
      const stored = (await layer.findLatest())?.stored;
      // A document that is absent was deleted, and does not come back.
      const copy = stored && (await this.context.copies.load(layer.key));
      if (!copy || copy.stored?.md5 === stored.md5) continue;
      const result = await layer.parse(copy);
      if (!(result instanceof NacosError)) copies.push([layer, result]);
    }
    for (const used of listSubsets(copies).reverse()) {
      if (!(await this.tryStart(new Map([...parsed, ...used]), bindings))) return true;
    }
    return false;
  }

  private async applyEdits(): Promise<void> {
    let hasNewCandidate = false;
    for (const layer of this.layers) if (await layer.parseLatest()) hasNewCandidate = true;
    // An edit that goes live may make a rejected one valid.
    if (hasNewCandidate) while (await this.applyLargestGoodSet());
  }

  /** If no set passes, it rejects each candidate with the reason why it fails alone. */
  private async applyLargestGoodSet(): Promise<boolean> {
    const live = this.live!;
    const errors = new Map<Edit, NacosError>();
    for (const edits of listSubsets(this.layers.flatMap(({ candidate }) => candidate ?? []))) {
      const error = await this.tryValues(edits, (values) => {
        const before = live.swap(values);
        this.commit(edits);
        live.startReads.check(this.layers, (layer) => edits.some((edit) => edit.layer === layer));
        live.tell(before);
      });
      if (!error) return true;
      errors.set(edits[0]!, error);
    }
    for (const [{ layer, version }, error] of errors) layer.reject(version, error);
    return false;
  }

  /** Merges, expands and checks. `use` may still throw, as long as it has changed nothing. */
  private async tryValues(edits: readonly Edit[], use: (values: ConfigValues) => void): Promise<NacosError | void> {
    const contents = this.layers.flatMap((each) => (edits.find(({ layer }) => layer === each) ?? each).content ?? []);
    try {
      const values = await this.builder.build([this.defaults, ...contents, this.overrides]);
      return this.isClosed ? closedError() : use(values);
    } catch (error) {
      if (error instanceof NacosError) return error;
      return new NacosError('VALUE_INVALID', `Checking the values failed with ${(error as Error).name}.`);
    }
  }

  private commit(edits: readonly Edit[]): void {
    for (const { layer, version, content } of edits) {
      layer.content = content;
      layer.candidate = undefined;
      layer.accept(version);
      // `refresh: false` keeps the first content that is not stale.
      if (!layer.spec.refresh && version.source !== 'snapshot') this.documents.sync.remove(layer);
    }
  }
}

/** Largest first: all, as edits may need each other; all but one; and each alone, so that bad ones hold up no other. */
function listSubsets<T>(items: readonly T[]): (readonly T[])[] {
  const allButOne = items.length > 2 ? items.map((_, index) => items.toSpliced(index, 1)) : [];
  return [...(items.length > 1 ? [items] : []), ...allButOne, ...items.map((item) => [item])];
}
