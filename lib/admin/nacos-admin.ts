import { checkInput, integerIn, text } from '../common/option-schemas.js';
import { readAllPages, readPages } from '../common/paging.js';
import { sortedBy } from '../common/sorted-by.js';
import { type Acknowledgement, ACKNOWLEDGEMENT_GROUP } from '../transport/protocol/acknowledgement.js';
import type {
  AdminDocument,
  DocumentListener,
  DocumentSummary,
  GrayVariant,
  NamespacedService,
  NamespaceSummary,
  Revision,
  RevisionContent,
  ServiceSubscriber,
  ServiceSummary,
} from '../transport/protocol/admin.js';
import type { DocumentKey } from '../transport/protocol/document.js';
import { variantNamed } from '../transport/protocol/gray-rule.js';
import type { DocumentVariant } from '../transport/protocol/gray.js';
import { type Instance, parseServiceId, serviceId } from '../transport/protocol/instance.js';
import { checkName } from '../transport/protocol/names.js';
import { readReports } from './answers.js';
import { type AdminScope, type DocumentAdmin, type DocumentFilter, resolveScope } from './document-admin.js';
import type { GrayScope, PromotionOptions, PromotionResult } from './gray-release.js';
import { promoteVariant, readVariant, stopVariant } from './gray-release.js';
import {
  listVariants,
  readChanges,
  readRevision,
  rollBack,
  type RollbackOptions,
  type RollbackResult,
} from './history.js';
import { checkEdit, editInstances, type InstanceEdit, readInstances } from './instances.js';
import { Rollout } from './rollout.js';
import { type RolloutOptions, type RolloutResult, rolloutSchema } from './rollout.options.js';

export interface HistoryOptions extends AdminScope {
  /** Only this many of the newest changes. Default: all that the server keeps. */
  readonly limit?: number;
}

/**
 * Operators' requests, the same on Nacos 1, 2 and 3. Every list is complete, however many pages it takes. Documents are as
 * the server stores them: no filter or cipher runs.
 */
export class NacosAdmin {
  /** @internal */
  constructor(
    /** @internal */
    readonly documents: DocumentAdmin,
    private readonly configDefaults: Required<AdminScope>,
    private readonly namingDefaults: Required<AdminScope>,
  ) {}

  /** On Nacos 3 only an administrator may. */
  async listNamespaces(): Promise<NamespaceSummary[]> {
    return this.documents.api.config.listNamespaces();
  }

  /** It does nothing if the namespace exists. `name` is the display name, and by default the id. */
  async createNamespace(id: string, options: { readonly name?: string } = {}): Promise<void> {
    checkName('namespace', id);
    const exists = (await this.listNamespaces()).some((each) => each.id === id);
    if (!exists) await this.documents.api.config.createNamespace(id, options.name ?? id);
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
    for await (const change of readChanges(this.documents.api.config, this.resolveKey(dataId, options))) {
      if (changes.push(change) === limit) break;
    }
    return changes;
  }

  /** One change, with the text that a rollback to it would publish. */
  async getRevision(dataId: string, id: string, scope: AdminScope = {}): Promise<RevisionContent> {
    return readRevision(this.documents.api.config, this.resolveKey(dataId, scope), String(id));
  }

  /** Publishes the text that a change replaced or deleted, or that a creation added. */
  async rollback(dataId: string, options: RollbackOptions = {}): Promise<RollbackResult> {
    return rollBack(this.documents, this.resolveKey(dataId, options), options);
  }

  /** The gray variants that run. A tagged one is found only on Nacos 2.5 or later, while its start is in the history. */
  async listVariants(dataId: string, scope: AdminScope = {}): Promise<DocumentVariant[]> {
    return listVariants(this.documents.api.config, this.resolveKey(dataId, scope));
  }

  /** The beta, or with `tag` the variant for that tag. To start one, give `betaIps` or `tag` to `publishConfig`. */
  async getGray(dataId: string, scope: GrayScope = {}): Promise<GrayVariant | undefined> {
    return readVariant(this.documents, this.resolveKey(dataId, scope), variantNamed(scope.tag));
  }

  /** Publishes a variant's text as the base, and then stops the variant. */
  async promoteGray(dataId: string, scope: PromotionOptions = {}): Promise<PromotionResult> {
    return promoteVariant(this.documents, this.resolveKey(dataId, scope), scope);
  }

  /** The variant's clients get the base again. It also succeeds if there is no such variant. */
  async stopGray(dataId: string, scope: GrayScope = {}): Promise<void> {
    return stopVariant(this.documents, this.resolveKey(dataId, scope), variantNamed(scope.tag));
  }

  /** Who listens to a document, and which text each one holds. */
  async listeners(dataId: string, scope: AdminScope = {}): Promise<DocumentListener[]> {
    return sortedBy(await this.documents.api.config.listListeners(this.resolveKey(dataId, scope)), ({ ip }) => ip);
  }

  /** What each process with `config.acknowledge` did with the latest version that it got. */
  async acknowledgements(dataId: string, scope: AdminScope = {}): Promise<Acknowledgement[]> {
    const reports = await readReports(this.documents.transport, this.resolveKey(dataId, scope));
    return reports
      .filter(({ mode }) => mode !== 'closed')
      .map(({ id: _id, mode: _mode, beat: _beat, ...shown }) => shown);
  }

  /** Gives a text to more and more acknowledging processes, and then to all. At the first failure it takes the text back. */
  async rollout(dataId: string, content: string, options: RolloutOptions = {}): Promise<RolloutResult> {
    const settings = checkInput(rolloutSchema, options, 'The option');
    checkInput(text, content, 'The content');
    return new Rollout(this.documents, this.resolveKey(dataId, settings), content, settings).run();
  }

  /** Sorted by group and name. The group of acknowledgements is left out, unless it is the one asked for. */
  async listServices(scope: AdminScope = {}): Promise<ServiceSummary[]> {
    const wanted = resolveScope(scope, this.namingDefaults.namespace);
    const all = await readAllPages((page) => this.documents.api.naming.listServices(wanted, page), serviceId);
    const inGroup = all.filter(({ group }) =>
      wanted.group ? group === wanted.group : group !== ACKNOWLEDGEMENT_GROUP,
    );
    return sortedBy(inGroup, serviceId);
  }

  /** All of them, also those that are offline. `service` is a name or `group@@name`. */
  async listInstances(service: string, scope: AdminScope = {}): Promise<Instance[]> {
    return readInstances(this.documents.api.naming, this.resolveService(service, scope));
  }

  /** Changes what is given and keeps the rest. It gives the edited instances. */
  async editInstance(service: string, edit: InstanceEdit): Promise<Instance[]> {
    const checked = checkEdit(edit);
    return editInstances(
      this.documents.api.naming,
      this.resolveService(service, checked),
      checked,
      this.documents.signal,
    );
  }

  /** The clients that Nacos pushes the service's changes to. */
  async subscribers(service: string, scope: AdminScope = {}): Promise<ServiceSubscriber[]> {
    const key = this.resolveService(service, scope);
    const all: ServiceSubscriber[] = [];
    // Two copies of an app on one host look the same, so equal entries are all kept.
    for await (const { items } of readPages((page) => this.documents.api.naming.listSubscribers(key, page)))
      all.push(...items);
    return sortedBy(all, ({ appName = '', ip }) => `${appName} ${ip}`);
  }

  private resolveKey(dataId: string, scope: AdminScope): DocumentKey {
    const { namespace, group = this.configDefaults.group } = resolveScope(scope, this.configDefaults.namespace);
    return { dataId: checkName('dataId', dataId), group, namespace };
  }

  private resolveService(id: string, scope: AdminScope): NamespacedService {
    const wanted = resolveScope(scope, this.namingDefaults.namespace);
    const { name, group } = parseServiceId(String(id), wanted.group ?? this.namingDefaults.group);
    return { namespace: wanted.namespace, group: checkName('group', group), name: checkName('service', name) };
  }
}
