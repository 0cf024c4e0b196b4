import { isDeepStrictEqual } from 'node:util';
import { distinctUntilChanged, EMPTY, mergeMap, type Observable, of, startWith } from 'rxjs';
import { hideFields } from '../common/hide-fields.js';
import type { Log } from '../common/log.js';
import { messageOf } from '../common/nacos.error.js';
import type { PatternWatcher } from '../transport/pattern-watcher.js';
import type { DocumentKey } from '../transport/protocol/document.js';
import { checkName, DEFAULT_GROUP, normalizeNamespace } from '../transport/protocol/names.js';
import type {
  ConfigChange,
  ConfigDocument,
  ConfigExplanation,
  ConfigKey,
  ConfigValue,
  DocumentOptions,
  PublishOptions,
  ReadOptions,
  UntypedKey,
} from './config.types.js';
import type { DocumentStore } from './documents/document-store.js';
import type { ConfigSettings } from './layers/layer-plan.js';
import { LiveValues } from './layers/live-values.js';
import type { ConfigSchema, SchemaOutput } from './schemas/config-schema.js';

/**
 * The app's merged config values, which are read synchronously, and any single document in Nacos.
 *
 * With `config.schema`, inject it as `ConfigManager<z.infer<typeof schema>>` to type the keys and values of `get`.
 */
export class ConfigManager<T = unknown> {
  /** One event for each edit that changes values. Every read already gives the new ones. */
  readonly changes$: Observable<readonly ConfigChange[]>;

  /** @internal */
  constructor(
    private readonly live: LiveValues,
    private readonly store: DocumentStore,
    private readonly patterns: PatternWatcher,
    private readonly settings: ConfigSettings,
    private readonly log: Log,
  ) {
    this.changes$ = live.changes$.asObservable();
    hideFields(this);
  }

  /** @internal `undefined` for a mock, such as one from `useMocker`. */
  static liveValuesOf({ live }: ConfigManager): LiveValues | undefined {
    return live instanceof LiveValues ? live : undefined;
  }

  /** A value, or a frozen subtree. `''` is the whole config. A text, number or boolean fallback converts the value to its type. */
  get<K extends ConfigKey<T>>(key: K): ConfigValue<T, K>;
  get<K extends ConfigKey<T>, F>(key: K, fallback: F): Exclude<ConfigValue<T, K>, undefined> | F;
  get<V = unknown>(key: UntypedKey<T>): V | undefined;
  get<V>(key: UntypedKey<T>, fallback: V): V;
  get(key: string, fallback?: unknown): unknown {
    return this.live.get(key, fallback);
  }

  getOrThrow<K extends ConfigKey<T>>(key: K): Exclude<ConfigValue<T, K>, undefined>;
  getOrThrow<V = unknown>(key: UntypedKey<T>): V;
  getOrThrow(key: string): unknown {
    return this.live.getOrThrow(key);
  }

  /** The text as it was typed: `012345` and `1.10` stay so. */
  getString(key: string): string | undefined;
  getString(key: string, fallback: string): string;
  getString(key: string, fallback?: string): string | undefined {
    return this.live.getString(key, fallback);
  }

  /** Throws for text that is no number. An empty value counts as absent. */
  getNumber(key: string): number | undefined;
  getNumber(key: string, fallback: number): number;
  getNumber(key: string, fallback?: number): number | undefined {
    return this.live.getNumber(key, fallback);
  }

  /** Takes `true`, `on`, `yes`, `1` and their opposites, in any letter case. */
  getBoolean(key: string): boolean | undefined;
  getBoolean(key: string, fallback: boolean): boolean;
  getBoolean(key: string, fallback?: boolean): boolean | undefined {
    return this.live.getBoolean(key, fallback);
  }

  /** Milliseconds, from `500`, `30s`, `2h` or `PT1M30S`. */
  getDuration(key: string): number | undefined;
  getDuration(key: string, fallbackMs: number): number;
  getDuration(key: string, fallbackMs?: number): number | undefined {
    return this.live.getDuration(key, fallbackMs);
  }

  /**
   * The values below a prefix as they are now, checked and typed by a synchronous schema or a class-validator class. The
   * result is frozen. From now on, an edit that fails this schema is rejected, unless it removes the whole prefix.
   */
  read<S extends ConfigSchema>(prefix: string, schema: S): SchemaOutput<S> {
    return this.live.read(prefix, schema) as SchemaOutput<S>;
  }

  /** Which layer gives a key, and which it hides. */
  explain(key: string): ConfigExplanation | undefined {
    return this.live.values.explain(key);
  }

  /** What `get` gives now, and then each different value. */
  watch<K extends ConfigKey<T>>(key: K): Observable<ConfigValue<T, K>>;
  watch<V = unknown>(key: UntypedKey<T>): Observable<V | undefined>;
  watch(key: string): Observable<unknown> {
    return this.live.replaced$.pipe(
      startWith(undefined),
      mergeMap((_, index) => {
        try {
          return of(this.live.peek(key));
        } catch (error) {
          if (index === 0) throw error;
          // An edit must not end the watch with an error: with no error handler, that would end the process.
          this.log.error(`${messageOf(error)} Its watchers keep the last value.`);
          return EMPTY;
        }
      }),
      distinctUntilChanged(isDeepStrictEqual),
    );
  }

  /** The text of a document, or `undefined` if it does not exist. */
  async getConfig(dataId: string, options?: ReadOptions): Promise<string | undefined> {
    return (await this.getDocument(dataId, options))?.content;
  }

  /** Like `getConfig`, with the MD5 for `casMd5`, the type, the source and the gray variant. */
  async getDocument(dataId: string, options?: ReadOptions): Promise<ConfigDocument | undefined> {
    return this.store.read(this.keyOf(dataId, options), options);
  }

  async publishConfig(dataId: string, content: string, options: PublishOptions = {}): Promise<void> {
    await this.store.publish(this.keyOf(dataId, options), content, options);
  }

  async removeConfig(dataId: string, options?: DocumentOptions): Promise<void> {
    await this.store.remove(this.keyOf(dataId, options));
  }

  /** The text of a document now, and then each different text. `undefined` while it does not exist. */
  watchConfig(dataId: string, options?: DocumentOptions): Observable<string | undefined> {
    return this.store.watch(this.keyOf(dataId, options));
  }

  /** The sorted dataIds that match, now and after each change. `*` stands for any text. It needs Nacos 3, over gRPC. */
  watchDataIds(pattern: string, options?: DocumentOptions): Observable<readonly string[]> {
    const { dataId: name, ...scope } = this.keyOf(pattern, options);
    return this.patterns.watch({ name, ...scope });
  }

  private keyOf(dataId: string, { group, namespace }: DocumentOptions = {}): DocumentKey {
    return Object.freeze({
      dataId: checkName('dataId', dataId),
      group: checkName('group', group ?? this.settings.config.group ?? DEFAULT_GROUP),
      namespace: checkName('namespace', normalizeNamespace(namespace ?? this.settings.namespace)),
    });
  }
}
