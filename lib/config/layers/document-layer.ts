import { CoalescedTask } from '../../common/coalesced-task.js';
import { NacosError } from '../../common/nacos.error.js';
import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import { type DocumentVersion, variantMarkOf } from '../documents/document-version.js';
import type { WatchedDocument } from '../documents/watched-document.js';
import { formatOf, parseDocument } from '../formats/parse-document.js';
import type { ConfigNode } from '../values/config-node.js';
import type { Layer } from '../values/config-values.js';
import type { ConfigSettings, LayerSpec } from './layer-plan.js';

export const NAMESPACE_HINT = 'A namespace is given by its id, not by its display name in the console.';

/** One document of the merged values. It parses each new version, and offers it to the stack. */
export class DocumentLayer {
  /** Why the app cannot start with this layer, for now or for good. */
  startError?: NacosError;
  /** Of the versions that have parsed. An absent document has no tree. */
  private readonly trees = new WeakMap<DocumentVersion, ConfigNode | undefined>();
  private readonly task = new CoalescedTask(() => this.parseLatest());

  constructor(
    readonly spec: LayerSpec,
    readonly document: WatchedDocument,
    private readonly settings: ConfigSettings,
    private readonly stack: { readonly hasStarted: boolean; applyEdits(): void },
  ) {}

  /** Versions that come and go while one is being parsed are skipped. */
  update(): Promise<void> {
    return this.task.run();
  }

  asLayer(version = this.document.inUse): Layer[] {
    const { key, file } = this.spec;
    const tree = version && this.trees.get(version);
    if (!tree) return [];
    return [
      { tree, layer: key.dataId, ...(!file && { document: key }), source: version.source, ...variantMarkOf(version) },
    ];
  }

  private async parseLatest(): Promise<void> {
    const { document, stack } = this;
    const version = document.takeLatest(document.needsDisk ? await document.readDisk() : undefined);
    if (!version && (document.latest || !document.failure || this.task.isOutdated)) return;
    try {
      if (!version) throw this.loadError(document.failure!);
      this.trees.set(version, await this.parse(version));
      if (document.isWatched) document.candidate = version;
      this.startError = undefined;
    } catch (error) {
      document.candidate = undefined;
      if (!stack.hasStarted) this.startError = document.toSafeError(error);
      else if (version) document.reject(version, document.toSafeError(error));
    }
    stack.applyEdits();
  }

  private async parse(version: DocumentVersion): Promise<ConfigNode | undefined> {
    const { document, settings } = this;
    const content = await document.contentOf(version);
    if (content === undefined) return this.checkMayBeAbsent();
    const { file, key } = this.spec;
    const options = { pauses: this.stack.hasStarted };
    if (file) return parseDocument(`The file ${key.dataId}`, content, file.format, settings.profiles, options);
    const subject = `The ${version.source === 'override' ? 'override file of' : 'document'} ${document.name}`;
    // An override file has no type of its own.
    const type = version.stored?.type ?? document.answer?.stored?.type;
    const format = formatOf(key.dataId, type, settings.config.fileExtension);
    return parseDocument(subject, content, format, settings.profiles, options);
  }

  private checkMayBeAbsent(): undefined {
    const { kind, key, file } = this.spec;
    const { inUse, name } = this.document;
    // When an override file goes, one of the app's documents may well turn out never to have existed.
    const wasLoaded = inUse?.stored && inUse.source !== 'override';
    if (kind === 'optional' || (kind === 'app' && !wasLoaded)) return undefined;
    if (file)
      throw new NacosError(
        'DOCUMENT_NOT_FOUND',
        `The file ${file.path} does not exist. Create it, or mark it optional in config.files.`,
      );
    const hint = key.namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
    const advice = this.stack.hasStarted
      ? 'Only an import marked optional may go while the app runs.'
      : `Publish it, or mark the import optional.${hint}`;
    throw new NacosError('DOCUMENT_NOT_FOUND', `The document ${name} does not exist. ${advice}`);
  }

  private loadError({ code, message, retryable }: NacosError): NacosError {
    return new NacosError(
      code,
      `Cannot load ${this.document.name}${retryable ? ', and it has no saved copy' : ''}. ${message}`,
    );
  }
}
