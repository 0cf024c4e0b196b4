import { hideFields } from '../common/hide-fields.js';
import { type Acknowledgement, ACKNOWLEDGEMENT_GROUP } from '../transport/protocol/acknowledgement.js';
import {
  type AdminDocument,
  type AdminTransport,
  type DocumentListener,
  type DocumentSummary,
  type GrayVariant,
  type NamespacedService,
  type NamespaceSummary,
  type Revision,
  type RevisionContent,
  type ServiceSubscriber,
  type ServiceSummary,
  isDecrypted,
} from '../transport/protocol/admin.js';
import { readReports } from './answers.js';
import {
  type AdminScope,
  DocumentAdmin,
  type DocumentFilter,
  requireAdmin,
  resolveScope,
  waitUntilShown,
  writeError,
} from './document-admin.js';
import { findChangeToUndo, isBaseEditedSince, listVariants, readChanges, readRevision } from './history.js';
import { checkEdit, editInstances, type InstanceEdit, readInstances } from './instances.js';
import { Rollout } from './rollout.js';
import { type RolloutOptions, type RolloutResult, rolloutSchema } from './rollout.options.js';
import { NacosError, toNacosError } from '../common/nacos.error.js';
import { checkInput, integerIn, text } from '../common/option-schemas.js';
import { pagesOf, readAllPages } from '../common/paging.js';
import { sortedBy } from '../common/sorted-by.js';
import { describeDocument, type DocumentKey } from '../transport/protocol/document.js';
import { variantNamed } from '../transport/protocol/gray-rule.js';
import { describeVariant, type DocumentVariant, tagOf } from '../transport/protocol/gray.js';
import { type Instance, parseServiceId, serviceId } from '../transport/protocol/instance.js';
import { checkName, DEFAULT_GROUP } from '../transport/protocol/names.js';
import type { Transport } from '../transport/transport.js';

export interface HistoryOptions extends AdminScope {
  /** Only this many of the newest changes. Default: all that the server keeps. */
  readonly limit?: number;
}

export interface RollbackOptions extends AdminScope {
  /** The id of a change. Default: the latest one that changed the text, which is then undone. */
  readonly revision?: string;
  /** Also during a gray release, whose clients then keep their variant. */
  readonly force?: boolean;
  /** Only checks, and gives the result. */
  readonly dryRun?: boolean;
}

export interface RollbackResult {
  /** The change whose text the document has now. */
  readonly revision: string;
  readonly md5: string;
  /** `false` if the document already had that text, so that nothing was published. */
  readonly changed: boolean;
}

export interface GrayScope extends AdminScope {
  /** The variant for this tag. Default: the beta. */
  readonly tag?: string;
}

export interface PromotionOptions extends GrayScope {
  /** Also if that erases an edit which the base got after the variant. */
  readonly force?: boolean;
  /** Only checks, and gives the result. */
  readonly dryRun?: boolean;
}

export interface PromotionResult {
  /** Set if `force` erased an edit, or if the server's history cannot tell. */
  readonly erasesEdit?: true | 'unknown';
  readonly variant: DocumentVariant;
  /** Of the text that the base has now. */
  readonly md5: string;
  /** `false` if the base already had that text, so that the variant was only stopped. */
  readonly changed: boolean;
}

interface AdminSetup {
  readonly transport: Transport;
  readonly settings: {
    readonly namespace: string;
    readonly config: { readonly group?: string };
    readonly naming: { readonly namespace: string; readonly group: string };
  };
  /** Aborts when the client closes. */
  readonly signal: AbortSignal;
}

/**
 * Operators' requests, the same on Nacos 1, 2 and 3. Every list is complete, however many pages it takes. Documents are as
 * the server stores them: no filter or cipher runs.
 */
export class NacosAdmin {
  private readonly setup: AdminSetup;
  /** @internal */
  readonly documents: DocumentAdmin;

  /** @internal */
  constructor(setup: AdminSetup) {
    this.setup = setup;
    this.documents = new DocumentAdmin(setup.transport, setup.settings.namespace);
    hideFields(this);
  }

  /** On Nacos 3 only an administrator may. */
  async listNamespaces(): Promise<NamespaceSummary[]> {
    return this.getApi().config.listNamespaces();
  }

  /** It does nothing if the namespace exists. `name` is the display name, and by default the id. */
  async createNamespace(id: string, options: { readonly name?: string } = {}): Promise<void> {
    checkName('namespace', id);
    const exists = (await this.listNamespaces()).some((each) => each.id === id);
    if (!exists) await this.getApi().config.createNamespace(id, options.name ?? id);
  }

  /** Sorted by group and name. */
  async listDocuments(filter: DocumentFilter = {}): Promise<DocumentSummary[]> {
    return this.documents.list(filter);
  }

  /** From the database, so it is never behind and never a gray variant. */
  async getDocument(dataId: string, scope: AdminScope = {}): Promise<AdminDocument | undefined> {
    const found = await this.documents.read(this.resolveKey(dataId, scope));
    if (!found) return undefined;
    const { attributes: _attributes, ...document } = found;
    return document;
  }

  /** Newest first. A deleted document has a history too. */
  async history(dataId: string, options: HistoryOptions = {}): Promise<Revision[]> {
    const { limit } = options;
    if (limit !== undefined) checkInput(integerIn(1, Number.MAX_SAFE_INTEGER), limit, 'The limit');
    const changes: Revision[] = [];
    for await (const change of readChanges(this.getApi().config, this.resolveKey(dataId, options))) {
      if (changes.push(change) === limit) break;
    }
    return changes;
  }

  /** One change, with the text that a rollback to it would publish. */
  async getRevision(dataId: string, id: string, scope: AdminScope = {}): Promise<RevisionContent> {
    return readRevision(this.getApi().config, this.resolveKey(dataId, scope), String(id));
  }

  /** Publishes the text that a change replaced or deleted, or that a creation added. */
  async rollback(dataId: string, options: RollbackOptions = {}): Promise<RollbackResult> {
    const key = this.resolveKey(dataId, options);
    // Before the history, so that an edit between the two reads fails the write.
    const current = await this.documents.read(key);
    const variants = options.force ? [] : await this.listVariants(dataId, key);
    if (variants.length > 0) {
      const cure = 'End it with stopGray or "config gray stop". With force, only the base is rolled back.';
      throw new NacosError('CAS_CONFLICT', `${describeRelease(key, variants)} A rollback would not reach it. ${cure}`);
    }
    const revision = await (options.revision === undefined
      ? findChangeToUndo(this.getApi().config, key, current?.md5)
      : this.getRevision(dataId, options.revision, key));
    if (revision.isGray) {
      const message = `The change ${revision.id} belongs to a gray variant, and not to the document itself.`;
      throw new NacosError('INVALID_ARGUMENT', message);
    }
    const changed = await this.documents.replaceText(key, revision, current, options.dryRun);
    return { revision: revision.id, md5: revision.md5, changed };
  }

  /** The gray variants that run. A tagged one is found only on Nacos 2.5 or later, while its start is in the history. */
  async listVariants(dataId: string, scope: AdminScope = {}): Promise<DocumentVariant[]> {
    return listVariants(this.getApi().config, this.resolveKey(dataId, scope));
  }

  /** The beta, or with `tag` the variant for that tag. To start one, give `betaIps` or `tag` to `publishConfig`. */
  async getGray(dataId: string, scope: GrayScope = {}): Promise<GrayVariant | undefined> {
    const key = this.resolveKey(dataId, scope);
    const { config } = this.getApi();
    const variant = variantNamed(scope.tag);
    if (variant === 'beta') {
      const beta = await config.readBeta(key);
      if (!beta || !isDecrypted(dataId, beta.content, beta.md5)) return beta;
      throw new NacosError('NOT_SUPPORTED', `The server gives the beta of ${dataId} only as decrypted text.`);
    }
    // No admin API up to Nacos 3.0 shows a tagged variant, so this asks as a client with the tag would.
    const stored = await this.setup.transport.config.read(key, tagOf(variant));
    if (!stored) return undefined;
    if (stored.variant === 'beta') {
      const problem = `This host is in the beta of ${describeDocument(key)}, which hides ${describeVariant(variant)} from it.`;
      throw new NacosError('NOT_SUPPORTED', `${problem} Use another host, or stop the beta first.`);
    }
    const { content, md5, encryptedDataKey } = stored;
    return { ...key, variant, content, md5, encryptedDataKey };
  }

  /** Publishes a variant's text as the base, and then stops the variant. */
  async promoteGray(dataId: string, scope: PromotionOptions = {}): Promise<PromotionResult> {
    const key = this.resolveKey(dataId, scope);
    const current = await this.documents.read(key);
    const gray = await this.getGray(dataId, scope);
    if (!gray) throw noSuchVariant(key, variantNamed(scope.tag));
    const { variant, md5, content, encryptedDataKey } = gray;
    const erasesEdit = md5 !== current?.md5 && (await isBaseEditedSince(this.getApi().config, gray, current?.md5));
    if (erasesEdit === true && !scope.force) {
      const problem = `${describeDocument(key)} was changed after ${describeVariant(variant)}, and a promotion would erase that.`;
      throw new NacosError(
        'CAS_CONFLICT',
        `${problem} Publish the variant again with that change in it, or use force.`,
      );
    }
    const changed = await this.documents.replaceText(key, { content, md5, encryptedDataKey }, current, scope.dryRun);
    const result = { variant, md5, changed, ...(erasesEdit && { erasesEdit }) };
    if (scope.dryRun) return result;
    try {
      // If the variant stopped first, its clients would go back to the old base for a moment.
      if (changed) await waitUntilShown(() => this.servesBase(key, md5), this.setup.signal);
      await this.stopGray(dataId, scope);
    } catch (error) {
      const { code, message } = toNacosError(error);
      const state = `The base has the new text, but ${describeVariant(variant)} may still be in force. Promote it again.`;
      throw new NacosError(code, `${state} ${message}`);
    }
    return result;
  }

  /** The variant's clients get the base again. It also succeeds if there is no such variant. */
  async stopGray(dataId: string, scope: GrayScope = {}): Promise<void> {
    const key = this.resolveKey(dataId, scope);
    const stopping = this.setup.transport.config.stopGray(key, variantNamed(scope.tag));
    await stopping.catch((error: unknown) => Promise.reject(writeError(key, error)));
  }

  /** Who listens to a document, and which text each one holds. */
  async listeners(dataId: string, scope: AdminScope = {}): Promise<DocumentListener[]> {
    return sortedBy(await this.getApi().config.listListeners(this.resolveKey(dataId, scope)), ({ ip }) => ip);
  }

  /** What each process with `config.acknowledge` did with the latest version that it got. */
  async acknowledgements(dataId: string, scope: AdminScope = {}): Promise<Acknowledgement[]> {
    const reports = await readReports(this.setup.transport, this.resolveKey(dataId, scope));
    return reports
      .filter(({ mode }) => mode !== 'closed')
      .map(({ id: _id, mode: _mode, beat: _beat, ...shown }) => shown);
  }

  /** Gives a text to more and more acknowledging processes, and then to all. At the first failure it takes the text back. */
  async rollout(dataId: string, content: string, options: RolloutOptions = {}): Promise<RolloutResult> {
    const settings = checkInput(rolloutSchema, options, 'The option');
    checkInput(text, content, 'The content');
    const { transport, signal } = this.setup;
    return new Rollout(
      { transport, signal, documents: this.documents },
      this.resolveKey(dataId, settings),
      content,
      settings,
    ).run();
  }

  /** Sorted by group and name. The group of acknowledgements is left out, unless it is the one asked for. */
  async listServices(scope: AdminScope = {}): Promise<ServiceSummary[]> {
    const wanted = resolveScope(scope, this.setup.settings.naming.namespace);
    const all = await readAllPages((page) => this.getApi().naming.listServices(wanted, page), serviceId);
    const inGroup = all.filter(({ group }) =>
      wanted.group ? group === wanted.group : group !== ACKNOWLEDGEMENT_GROUP,
    );
    return sortedBy(inGroup, serviceId);
  }

  /** All of them, also those that are offline. `service` is a name or `group@@name`. */
  async listInstances(service: string, scope: AdminScope = {}): Promise<Instance[]> {
    return readInstances(this.getApi().naming, this.resolveService(service, scope));
  }

  /** Changes what is given and keeps the rest. It gives the edited instances. */
  async editInstance(service: string, edit: InstanceEdit): Promise<Instance[]> {
    const checked = checkEdit(edit);
    return editInstances(this.getApi().naming, this.resolveService(service, checked), checked, this.setup.signal);
  }

  /** The clients that Nacos pushes the service's changes to. */
  async subscribers(service: string, scope: AdminScope = {}): Promise<ServiceSubscriber[]> {
    const key = this.resolveService(service, scope);
    const all: ServiceSubscriber[] = [];
    // Two copies of an app on one host look the same, so equal entries are all kept.
    for await (const { items } of pagesOf((page) => this.getApi().naming.listSubscribers(key, page)))
      all.push(...items);
    return sortedBy(all, ({ appName = '', ip }) => `${appName} ${ip}`);
  }

  private getApi(): AdminTransport {
    return requireAdmin(this.setup.transport);
  }

  private resolveKey(dataId: string, scope: AdminScope): DocumentKey {
    const { settings } = this.setup;
    const { namespace, group = settings.config.group ?? DEFAULT_GROUP } = resolveScope(scope, settings.namespace);
    return { dataId: checkName('dataId', dataId), group, namespace };
  }

  private resolveService(id: string, scope: AdminScope): NamespacedService {
    const { naming } = this.setup.settings;
    const { namespace, group: givenGroup = naming.group } = resolveScope(scope, naming.namespace);
    const { name, group } = parseServiceId(String(id), givenGroup);
    return { namespace, group: checkName('group', group), name: checkName('service', name) };
  }

  /** A host that gets a variant itself cannot see the base, and does not wait. */
  private async servesBase(key: DocumentKey, md5: string): Promise<boolean> {
    const served = await this.setup.transport.config.read(key);
    return served?.variant !== undefined || served?.md5 === md5;
  }
}

export function describeRelease(key: DocumentKey, variants: readonly DocumentVariant[]): string {
  return `${describeDocument(key)} is in a gray release: ${variants.map(describeVariant).join(', ')}.`;
}

export function noSuchVariant(key: DocumentKey, variant: DocumentVariant): NacosError {
  const missing = variant === 'beta' ? 'beta' : `variant for the tag ${tagOf(variant)}`;
  return new NacosError('DOCUMENT_NOT_FOUND', `${describeDocument(key)} has no ${missing}.`);
}
