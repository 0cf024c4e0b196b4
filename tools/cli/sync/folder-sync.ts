import type { DocumentAdmin } from '../../../lib/admin/document-admin.js';
import { hasCode, messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import { isCipherDocument } from '../../../lib/config/documents/filter-chain.js';
import { isStorableName } from '../../memory/checks.js';
import { describeDocument, documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import type { FullDocument } from '../../../lib/transport/protocol/admin.js';
import {
  actionFor,
  type BaselineOf,
  compare,
  type Comparison,
  withServerAttributes,
  fingerprintOf,
  type SyncAction,
  type SyncRules,
} from './comparison.js';
import type { ConfigFolder } from './config-folder.js';
import { forEachDocument, isInScope, type SyncedDocument, type SyncObserver, type SyncScope } from './sync-scope.js';
import type { SyncState } from './sync-state.js';

export interface Step<Remote extends SyncedDocument = SyncedDocument> extends Comparison<Remote> {
  readonly action: SyncAction;
  /** Set for a write that was tried. It is `unknown` if the server may have made it without confirming. */
  outcome?: 'done' | 'failed' | 'unknown';
}

export function isWrite({ action }: Step): boolean {
  return action === 'create' || action === 'update' || action === 'delete';
}

/** Compares a folder with a server or an export, and updates one side from the other. */
export class FolderSync {
  constructor(
    private readonly folder: ConfigFolder,
    private readonly state: SyncState,
    private readonly scope: SyncScope,
    private readonly observer: SyncObserver,
  ) {}

  /** `base` is an earlier copy of the folder. It takes the place of what the last pull or push recorded. */
  async compareWithServer(admin: DocumentAdmin, base?: ConfigFolder): Promise<Comparison<FullDocument>[]> {
    const { scope, observer } = this;
    const locals = await this.folder.read(scope, observer);
    const baselineOf = base ? baselinesIn(await base.read(scope, observer)) : this.recordedBaselineOf;
    // The folder's own names are read too: a list that changes while it is paged through can miss a document.
    const keys = new Map<string, DocumentKey>(locals);
    for (const namespace of scope.namespaces) {
      for (const key of await admin.list({ namespace, group: scope.group })) {
        if (isInScope(key, scope) && this.hasFileName(key)) keys.set(documentId(key), key);
      }
    }
    const remotes = new Map<string, FullDocument>();
    await forEachDocument('Reading the server', [...keys], observer, async ([id, { dataId, group, namespace }]) => {
      const document = await admin.read({ dataId, group, namespace });
      if (document) remotes.set(id, document);
    });
    return compare(locals, remotes, baselineOf);
  }

  async compareWithExport(exported: readonly SyncedDocument[]): Promise<Comparison[]> {
    const inScope = exported.filter((one) => isInScope(one, this.scope));
    for (const one of inScope.filter(isCipherDocument)) {
      this.observer.warn(`${describeDocument(one)} is left out: an export has no data keys. Pull it from the server.`);
    }
    const locals = await this.folder.read(this.scope, this.observer);
    const remotes = new Map(inScope.map((one) => [documentId(one), one]));
    return compare(locals, remotes, this.recordedBaselineOf).filter(({ key }) => !isCipherDocument(key));
  }

  planPull(comparisons: readonly Comparison[], rules: SyncRules): Step[] {
    return comparisons.map((one) => {
      const lacksAttributes = one.isSame && fingerprintOf(one.local!) !== fingerprintOf(one.remote!);
      return { ...one, action: lacksAttributes ? 'update' : actionFor(one, 'local', rules) };
    });
  }

  planPush(comparisons: readonly Comparison<FullDocument>[], rules: SyncRules): Step<FullDocument>[] {
    return comparisons.map((one) => ({ ...one, action: actionFor(one, 'remote', rules) }));
  }

  /** Sets the `outcome` of each write, also when it fails midway. */
  pull(steps: readonly Step[]): Promise<void> {
    return this.apply('Writing files', steps, async ({ id, key, local, remote }) => {
      await (remote ? this.folder.write(remote, local) : this.folder.remove(key)).catch((error: unknown) => {
        throw new Error(`Cannot write the file of ${describeDocument(key)}: ${messageOf(error)}`);
      });
      this.recordAgreement(id, remote, remote);
    });
  }

  /** Sets the `outcome` of each write, also when it fails midway. */
  push(steps: readonly Step<FullDocument>[], admin: DocumentAdmin): Promise<void> {
    return this.apply('Publishing', steps, async ({ id, key, local, remote, wanted }) => {
      await (wanted ? admin.replace(key, wanted, remote) : admin.remove(key, remote!));
      this.recordAgreement(id, local, wanted);
    });
  }

  private async apply<S extends Step>(
    task: string,
    steps: readonly S[],
    write: (step: S) => Promise<void>,
  ): Promise<void> {
    // Forget the documents that neither side has any more.
    const compared = new Set(steps.map(({ id }) => id));
    for (const id of this.state.ids())
      if (!compared.has(id) && isInScope(keyOfId(id), this.scope)) this.state.set(id, undefined);
    for (const { id, action, local, remote } of steps) if (action === 'none') this.recordAgreement(id, local, remote);

    const tryWrite = async (step: S): Promise<void> => {
      try {
        await write(step);
        step.outcome = 'done';
      } catch (error) {
        step.outcome = hasCode(error, 'UNAVAILABLE', 'CLOSED', 'SERVER_ERROR') ? 'unknown' : 'failed';
        throw error;
      }
    };
    const createsAndUpdates = steps.filter(({ action }) => action === 'create' || action === 'update');
    const deletions = steps.filter(({ action }) => action === 'delete');
    try {
      // Deletions come last, so that after a failure a renamed document exists under at least one of its names.
      await forEachDocument(task, createsAndUpdates, this.observer, tryWrite);
      await forEachDocument('Deleting', deletions, this.observer, tryWrite);
    } finally {
      await this.state.save().catch((error: unknown) => {
        this.observer.warn(
          `Cannot record the result in the folder, so the next run may see conflicts: ${messageOf(error)}`,
        );
      });
    }
  }

  private readonly recordedBaselineOf: BaselineOf = (id, remote) =>
    this.state.baselineOf(id, remote && fingerprintOf(remote));

  private recordAgreement(id: string, local: SyncedDocument | undefined, remote: SyncedDocument | undefined): void {
    this.state.set(id, local && remote && { local: fingerprintOf(local), remote: fingerprintOf(remote) });
  }

  private hasFileName(key: DocumentKey): boolean {
    const isStorable = [key.dataId, key.group, key.namespace].every(isStorableName);
    if (!isStorable) this.observer.warn(`${describeDocument(key)} is left out: a folder cannot hold that name.`);
    return isStorable;
  }
}

function baselinesIn(base: ReadonlyMap<string, SyncedDocument>): BaselineOf {
  return (id, remote) => {
    const earlier = base.get(id);
    return earlier && { local: fingerprintOf(earlier), remote: fingerprintOf(withServerAttributes(remote, earlier)) };
  };
}

function keyOfId(id: string): DocumentKey {
  const [namespace = '', group = '', dataId = ''] = id.split('/');
  return { namespace, group, dataId };
}

export function conflictError(count: number, target: string): NacosError {
  const documents = count === 1 ? '1 document has a version' : `${count} documents have versions`;
  const cure = 'See "config diff", merge by hand, and then use --force, with --only to limit it.';
  return new NacosError('CAS_CONFLICT', `Nothing was changed: ${documents} ${target} that would be lost. ${cure}`);
}
