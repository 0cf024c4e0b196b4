import type { Subject } from 'rxjs';
import type { Log } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import type { Acknowledgement } from '../../transport/protocol/acknowledgement.js';
import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import type { Transport } from '../../transport/transport.js';
import type { DocumentVersion } from '../config.types.js';
import { type DocumentStatus, identifyVersion } from '../documents/config-activity.js';
import { type DocumentContext, type LastRead, WatchedDocument } from '../documents/watched-document.js';
import { type FileFormat, formatOf, parseDocument } from '../formats/parse-document.js';
import type { Layer } from '../values/config-values.js';
import type { LastGoodCopies } from './last-good-copies.js';
import type { ConfigSettings, LayerSpec } from './layer-plan.js';

export const NAMESPACE_HINT = 'A namespace is given by its id, not by its display name in the console.';

/** What the layers of one app share. */
export interface LayerContext extends DocumentContext {
  readonly copies: LastGoodCopies;
  readonly settings: ConfigSettings;
  readonly log: Log;
  readonly transport: Transport;
  /** A layer has a new version or failure, or has closed. */
  readonly changed: Subject<void>;
}

/** A version of a layer that has parsed. */
export interface Edit {
  readonly layer: DocumentLayer;
  readonly version: DocumentVersion;
  /** An absent document has none. */
  readonly content?: Layer;
}

/** A document that is one layer of the merged values. */
export class DocumentLayer extends WatchedDocument<LayerContext> {
  /** Of the version in use. */
  content?: Layer;
  /** It has parsed and is not in use. If it was rejected, it is tried again with each other edit. */
  candidate?: Edit;
  private restartReason?: string;

  constructor(
    readonly spec: LayerSpec,
    context: LayerContext,
  ) {
    super(spec.key, context);
  }

  /** An override file has no type of its own, and takes that of the server's answer. */
  findFormat(type = this.lastRead.answer?.stored?.type): FileFormat {
    return this.spec.file?.format ?? formatOf(this.key.dataId, type, this.context.settings.config.fileExtension);
  }

  /** What the app did with the server's latest version that it has checked. None while it has only a saved copy. */
  get outcome(): Omit<Acknowledgement, 'appName' | 'address'> | undefined {
    const { inUse, rejection, restartReason: reason, lastRead } = this;
    if (!lastRead.answer) return undefined;
    if (inUse?.source === 'override' || (rejection && this.override)) {
      const overridden = 'An override file replaces the document.';
      return { ...identifyVersion(lastRead.answer), state: 'rejected', reason: overridden };
    }
    if (rejection)
      return { md5: rejection.md5, variant: rejection.variant, state: 'rejected', reason: rejection.reason };
    if (inUse?.source !== 'server') return undefined;
    return { ...identifyVersion(inUse), state: reason ? 'restart-needed' : 'applied', reason };
  }

  notify(): void {
    this.context.changed.next();
  }

  override receive(read: LastRead): void {
    if (read.answer?.isDeleted) this.context.copies.markDeleted(this.key);
    super.receive(read);
  }

  /** A deletion that is newer than the version in use keeps its mark. */
  override saveCopy(): void {
    super.saveCopy();
    if (this.lastRead.answer?.isDeleted) this.context.copies.markDeleted(this.key);
  }

  override status(): DocumentStatus {
    return { ...super.status(), restartReason: this.restartReason };
  }

  useLostCopy(copy: DocumentVersion): void {
    if (!this.lastRead.answer?.stored) this.standIn = copy;
  }

  /** Says why the version in use is not yet in full effect. `undefined` ends that. */
  setRestartReason(reason: string | undefined): void {
    const { problems, activity } = this.context;
    if (reason === this.restartReason) return;
    this.restartReason = reason;
    if (reason) problems.report(this, { kind: 'restart-needed', reason, logAgain: true });
    else problems.resolve(this, 'restart-needed', `The edits of ${this.name} need no restart any more.`);
    activity.touched.next();
  }

  /** Gives whether there is a new candidate. A version that does not parse is rejected. */
  async parseLatest(): Promise<boolean> {
    const version = await this.findLatest();
    if (this.candidate?.version !== version) this.candidate = undefined;
    if (!version || !this.needsCheck(version)) return false;
    const result = await this.parse(version, true);
    if (result instanceof NacosError) this.reject(version, result);
    else this.candidate = result;
    return this.candidate !== undefined;
  }

  /** Runs the filters and the parser. Once the app runs, a large document is parsed with pauses. */
  async parse(version: DocumentVersion, isRunning = false): Promise<Edit | NacosError> {
    const { key, file } = this.spec;
    const { settings, log } = this.context;
    const { source, stored } = version;
    if (!stored && this.mayBeAbsent) return { layer: this, version };
    if (!stored) return new NacosError('DOCUMENT_NOT_FOUND', this.describeAbsence(isRunning));
    const kind = source === 'override' ? 'override file of' : 'document';
    const subject = file ? `The file ${key.dataId}` : `The ${kind} ${this.name}`;
    const options = { pauses: isRunning, warn: (message: string) => log.warn(message) };
    try {
      const text = file ? stored.content : await this.context.filters.afterRead(key, stored);
      const tree = await parseDocument(subject, text, this.findFormat(stored.type), settings.profiles, options);
      const origin = { ...(!file && { document: key }), source, ...(stored.variant && { variant: stored.variant }) };
      return { layer: this, version, content: { tree, layer: key.dataId, ...origin } };
    } catch (error) {
      return this.toSafeError(error);
    }
  }

  protected describeAbsence(isRunning: boolean): string {
    const hint = this.key.namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
    const advice = isRunning
      ? 'Only an import marked optional may go while the app runs.'
      : `Publish it, or mark the import optional.${hint}`;
    return `The document ${this.name} does not exist. ${advice}`;
  }

  private get mayBeAbsent(): boolean {
    // When an override file goes, one of the app's documents may well turn out never to have existed.
    const wasLoaded = this.inUse?.stored && this.inUse.source !== 'override';
    return this.spec.kind === 'optional' || (this.spec.kind === 'app' && !wasLoaded);
  }
}
