import { AsyncLocalStorage } from 'node:async_hooks';
import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../common/log.js';
import { joinKey, namesOf, pathOf } from '../values/key-path.js';
import { isPlainObject } from '../values/scalar.js';
import type { DocumentLayer } from './document-layer.js';

/** A test's module that is never initialised does not end the recording. */
const MAX_READS = 50_000;
const MAX_NAMED_KEYS = 10;

export interface StartRead {
  readonly key: string;
  /** For a field of an injected object: the key of that object. */
  readonly prefix?: string;
  readonly value: unknown;
  readonly readAgain: () => unknown;
}

/** What the app read while its providers were being built. They may have kept it, and then only a restart renews it. */
export class StartReads {
  isStarting = false;
  /** They run when the providers are built. */
  readonly stopListeners: (() => void)[] = [];
  /** By the way of reading, then by key. */
  private readonly reads = new Map<object, Map<string, StartRead>>();
  /** Tells the reads of a lazy load from those of the requests beside it. */
  private readonly currentLoad = new AsyncLocalStorage<object>();
  private readonly lazyLoads = new Set<object | undefined>();
  private count = 0;
  private readonly declared = new Map<string, { readonly runsCode: boolean }>();
  /** The keys that differ from what was read, and the documents whose edits made them so. */
  private changed = new Map<string, { value: unknown; documents: ReadonlySet<DocumentLayer> }>();

  get isRecording(): boolean {
    const isBuilding = this.isStarting || (this.lazyLoads.size > 0 && this.lazyLoads.has(this.currentLoad.getStore()));
    return isBuilding && this.count < MAX_READS;
  }

  async recordLazyLoad<T>(load: () => Promise<T>): Promise<T> {
    this.lazyLoads.add(load);
    try {
      return await this.currentLoad.run(load, load);
    } finally {
      this.lazyLoads.delete(load);
      // While it is enabled, every promise of the process costs more.
      if (this.lazyLoads.size === 0) this.currentLoad.disable();
      if (this.lazyLoads.size === 0 && !this.isStarting) this.stop();
    }
  }

  record(reader: object, read: StartRead): void {
    const reads = this.reads.get(reader) ?? new Map<string, StartRead>();
    if (reads.has(read.key)) return;
    this.reads.set(reader, reads.set(read.key, read));
    this.count++;
  }

  /** Something in the app follows this very key. If it runs the app's code, that can renew copied fields below the key too. */
  declare(key: string, { runsCode = false } = {}): void {
    if (!this.findDeclared(key)?.runsCode) this.declared.set(JSON.stringify(pathOf(key)), { runsCode });
  }

  stop(): void {
    this.isStarting = false;
    for (const listener of this.stopListeners.splice(0)) listener();
  }

  /** Reads all again after an edit, and tells each layer whether it needs a restart. Most answers come from the cache. */
  check(layers: readonly DocumentLayer[], isEdited: (layer: DocumentLayer) => boolean): void {
    if (this.isStarting) return;
    const edited = layers.filter(isEdited);
    const before = this.changed;
    this.changed = new Map();
    for (const [key, value] of this.listChanges()) {
      const known = before.get(key);
      const holders = edited.filter(({ content }) => content?.tree.find(namesOf(key)));
      // No document holds a key that was removed, or that has changed through a placeholder.
      const causes = known && isDeepStrictEqual(known.value, value) ? [] : holders.length > 0 ? holders : edited;
      this.changed.set(key, { value, documents: new Set([...(known?.documents ?? []), ...causes]) });
    }
    for (const layer of layers) layer.setRestartReason(this.explainRestart(layer));
  }

  private findDeclared(key: string): { readonly runsCode: boolean } | undefined {
    return this.declared.get(JSON.stringify(pathOf(key)));
  }

  private explainRestart(document: DocumentLayer): string | undefined {
    const keys = [...this.changed].filter(([, { documents }]) => documents.has(document)).map(([key]) => quote(key));
    if (keys.length === 0) return undefined;
    const more = keys.length > MAX_NAMED_KEYS ? ` and ${keys.length - MAX_NAMED_KEYS} more` : '';
    return (
      `An edit of ${document.name} changed ${keys.slice(0, MAX_NAMED_KEYS).join(', ')}${more}, which the app read while ` +
      'its providers were being built. Restart the app, or follow the key with refreshable() or @OnConfigChange.'
    );
  }

  private listChanges(): Map<string, unknown> {
    const changes = new Map<string, unknown>();
    const compare = (key: string, before: unknown, after: unknown): void => {
      if (isDeepStrictEqual(before, after)) return;
      if (!isPlainObject(before) || !isPlainObject(after)) return void changes.set(key, after);
      for (const name of Object.keys({ ...before, ...after }))
        compare(joinKey(key, name, false), before[name], after[name]);
    };
    for (const reads of this.reads.values()) {
      for (const { key, prefix = key, value, readAgain } of reads.values()) {
        const now = tryRead(readAgain);
        if (now !== value && !this.findDeclared(key) && !this.findDeclared(prefix)?.runsCode) compare(key, value, now);
      }
    }
    return changes;
  }
}

/** A read that now fails, such as `getOrThrow` of a removed key, has changed. */
function tryRead(read: () => unknown): unknown {
  try {
    return read();
  } catch {
    return undefined;
  }
}
