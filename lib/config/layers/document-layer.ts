import { NacosError } from '../../common/nacos.error.js';
import { describeDocument } from '../../protocol/document.js';
import { DEFAULT_NAMESPACE } from '../../protocol/names.js';
import { DocumentView, type ViewServices } from '../documents/document-view.js';
import type { SavedCopies } from '../documents/saved-copies.js';
import type { DocumentVersion } from '../documents/tracked-document.js';
import { formatOf, parseDocument } from '../formats/parse-document.js';
import type { ConfigNode } from '../values/config-node.js';
import type { Layer } from '../values/config-values.js';
import type { ConfigSettings, LayerSpec } from './layer-plan.js';

/** A version of a document that parses. An absent document has no tree. */
export interface ParsedVersion {
  readonly version: DocumentVersion;
  readonly tree?: ConfigNode;
}

export const NAMESPACE_HINT = 'A namespace is given by its id, not by its display name in the console.';
const KEPT = 'The last good values stay, but the next start will meet it.';

/** One document of the merged values. */
export class DocumentLayer extends DocumentView {
  /** Part of the live values. */
  current?: ParsedVersion;
  /** Newer than `current`, and not yet tried or not accepted. It is tried again with each edit of another document. */
  candidate?: ParsedVersion;
  /** Why there is no first version. */
  problem?: NacosError;
  /** Once the app runs, a bad version is rejected instead of stopping it. */
  started = false;

  constructor(
    readonly spec: LayerSpec,
    private readonly settings: ConfigSettings,
    services: ViewServices,
    lastGood: SavedCopies,
    private readonly onNews: () => void,
  ) {
    super(services, lastGood);
  }

  get role(): 'layer' {
    return 'layer';
  }

  asLayer(parsed = this.current): Layer[] {
    const { key } = this.spec;
    return parsed?.tree ? [{ tree: parsed.tree, layer: key.dataId, document: key, source: parsed.version.source }] : [];
  }

  commit(parsed: ParsedVersion): void {
    this.current = parsed;
    if (this.candidate === parsed) this.candidate = undefined;
    this.accept(parsed.version);
  }

  refuse(version: DocumentVersion, error: NacosError): void {
    this.reject(version, error, KEPT);
  }

  protected async onVersion(version: DocumentVersion, content: string | undefined): Promise<void> {
    const tree = content === undefined ? this.absent() : await this.parse(version, content);
    this.candidate = { version, tree };
    this.problem = undefined;
    this.onNews();
  }

  protected onBadVersion(version: DocumentVersion, error: NacosError): void {
    this.candidate = undefined;
    if (this.started) return this.refuse(version, error);
    this.problem = error;
    this.onNews();
  }

  protected onFailure(error: NacosError): void {
    const name = describeDocument(this.key);
    if (this.started) {
      if (!error.retryable) this.services.log.warn(`Cannot read ${name}, so it stays as it is. ${error.message}`);
      return;
    }
    const copy = error.retryable ? ', and it has no saved copy' : '';
    this.candidate = undefined;
    this.problem = new NacosError(error.code, `Cannot load ${name}${copy}. ${error.message}`);
    this.onNews();
  }

  private absent(): undefined {
    const { kind, key } = this.spec;
    // When an override file goes, one of the app's documents may well turn out never to have existed.
    const wasLoaded = this.current?.tree !== undefined && this.current.version.source !== 'override';
    if (kind === 'optional' || (kind === 'app' && !wasLoaded)) return undefined;
    const hint = key.namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
    const advice = this.started
      ? 'Only an import marked optional may go while the app runs.'
      : `Publish it, or mark the import optional.${hint}`;
    throw new NacosError('DOCUMENT_NOT_FOUND', `The document ${describeDocument(key)} does not exist. ${advice}`);
  }

  private async parse({ source, stored }: DocumentVersion, content: string): Promise<ConfigNode> {
    const subject = `The ${source === 'override' ? 'override file of' : 'document'} ${describeDocument(this.key)}`;
    // An override file has no type of its own.
    const type = stored?.type ?? this.document.answer?.stored?.type;
    const format = formatOf(this.key.dataId, type, this.settings.config.fileExtension);
    return parseDocument(subject, content, format, this.settings.profiles);
  }
}
