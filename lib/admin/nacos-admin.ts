import { hideFields } from '../common/hide-fields.js';
import type {
  AdminDocument,
  DocumentListener,
  DocumentSummary,
  GrayVariant,
  NamespaceSummary,
  Revision,
  RevisionContent,
  ServiceSubscriber,
  ServiceSummary,
} from '../transport/protocol/admin.js';
import type { Instance } from '../transport/protocol/instance.js';
import type { AdminParts, AdminSetup } from './admin-parts.js';
import type {
  AdminScope,
  DocumentFilter,
  GrayScope,
  HistoryOptions,
  InstanceEdit,
  PromotionResult,
  RollbackOptions,
  RollbackResult,
} from './admin.types.js';

/**
 * Operators' requests, the same on Nacos 1, 2 and 3. Every list is complete, however many pages it takes. Documents are as
 * the server stores them: no filter or cipher runs.
 */
export class NacosAdmin {
  private readonly setup: AdminSetup;
  private loadedParts?: Promise<AdminParts>;

  /** @internal */
  constructor(setup: AdminSetup) {
    this.setup = setup;
    hideFields(this);
  }

  /** @internal Most apps never use these, so their code is loaded by the first call. */
  parts(): Promise<AdminParts> {
    return (this.loadedParts ??= import('./admin-parts.js').then(({ createAdminParts }) =>
      createAdminParts(this.setup),
    ));
  }

  /** On Nacos 3 only an administrator may. */
  async listNamespaces(): Promise<NamespaceSummary[]> {
    return (await this.parts()).namespaces.list();
  }

  /** It does nothing if the namespace exists. `name` is the display name, and by default the id. */
  async createNamespace(id: string, options: { readonly name?: string } = {}): Promise<void> {
    return (await this.parts()).namespaces.create(id, options.name);
  }

  /** Sorted by group and name. */
  async listDocuments(filter: DocumentFilter = {}): Promise<DocumentSummary[]> {
    return (await this.parts()).documents.list(filter);
  }

  /** From the database, so it is never behind and never a gray variant. */
  async getDocument(dataId: string, scope: AdminScope = {}): Promise<AdminDocument | undefined> {
    const { documents } = await this.parts();
    const found = await documents.read(documents.keyOf(dataId, scope));
    if (!found) return undefined;
    const { attributes: _attributes, ...document } = found;
    return document;
  }

  /** Newest first. A deleted document has a history too. */
  async history(dataId: string, options: HistoryOptions = {}): Promise<Revision[]> {
    const { documents, history } = await this.parts();
    return history.list(documents.keyOf(dataId, options), options.limit);
  }

  /** One change, with the text that a rollback to it would publish. */
  async getRevision(dataId: string, id: string, scope: AdminScope = {}): Promise<RevisionContent> {
    const { documents, history } = await this.parts();
    return history.read(documents.keyOf(dataId, scope), id);
  }

  /** Publishes the text that a change replaced or deleted, or that a creation added. */
  async rollback(dataId: string, options: RollbackOptions = {}): Promise<RollbackResult> {
    const { documents, history } = await this.parts();
    return history.rollback(documents.keyOf(dataId, options), options.revision);
  }

  /** The beta, or with `tag` the variant for that tag. To start one, give `betaIps` or `tag` to `publishConfig`. */
  async getGray(dataId: string, scope: GrayScope = {}): Promise<GrayVariant | undefined> {
    const { documents, gray } = await this.parts();
    return gray.read(documents.keyOf(dataId, scope), scope.tag);
  }

  /** Publishes a variant's text as the base, and then stops the variant. */
  async promoteGray(dataId: string, scope: GrayScope = {}): Promise<PromotionResult> {
    const { documents, gray } = await this.parts();
    return gray.promote(documents.keyOf(dataId, scope), scope.tag);
  }

  /** The variant's clients get the base again. It also succeeds if there is no such variant. */
  async stopGray(dataId: string, scope: GrayScope = {}): Promise<void> {
    const { documents, gray } = await this.parts();
    return gray.stop(documents.keyOf(dataId, scope), scope.tag);
  }

  /** Who listens to a document, and which text each one holds. */
  async listeners(dataId: string, scope: AdminScope = {}): Promise<DocumentListener[]> {
    const { documents } = await this.parts();
    return documents.listeners(documents.keyOf(dataId, scope));
  }

  /** Sorted by group and name. */
  async listServices(scope: AdminScope = {}): Promise<ServiceSummary[]> {
    return (await this.parts()).services.list(scope);
  }

  /** All of them, also those that are offline. `service` is a name or `group@@name`. */
  async listInstances(service: string, scope: AdminScope = {}): Promise<Instance[]> {
    return (await this.parts()).services.instances(service, scope);
  }

  /** Changes what is given and keeps the rest. It gives the edited instances. */
  async editInstance(service: string, edit: InstanceEdit): Promise<Instance[]> {
    return (await this.parts()).services.edit(service, edit);
  }

  /** The clients that Nacos pushes the service's changes to. */
  async subscribers(service: string, scope: AdminScope = {}): Promise<ServiceSubscriber[]> {
    return (await this.parts()).services.subscribers(service, scope);
  }
}
