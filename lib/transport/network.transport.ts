import { Subject } from 'rxjs';
import { hasCode, messageOf, NacosError } from '../common/nacos.error.js';
import { PeriodicTask } from '../common/periodic-task.js';
import { repeat } from '../common/waiting.js';
import { createAdminSender, type DocumentRow, readRow, sendAdmin } from './open-api/admin-request.js';
import { ConfigAdminApi } from './admin/config-admin.api.js';
import { NamingAdminApi } from './admin/naming-admin.api.js';
import { Authenticator } from './auth/authenticator.js';
import type { ServerNode } from './connection.settings.js';
import { Link } from './link/link.js';
import type { Network, Session } from './link/session.js';
import type { NodeClient } from './open-api/node-client.js';
import type { AdminTransport } from './protocol/admin.js';
import { describeDocument, type DocumentKey, md5Of, type StoredDocument } from './protocol/document.js';
import type { DocumentVariant } from './protocol/gray.js';
import { LEASE_GROUP } from './protocol/names.js';
import { badInput, casConflict, isKind, kindOf, LONG_NAME } from './transport.error.js';
import type { ServerFacts } from './server-versions.js';
import { addressOf, type Server } from './server-list/server.js';
import {
  type ConfigTransport,
  type DocumentDetails,
  type DocumentWrite,
  type ListenEntry,
  type NamingTransport,
  type RequestRecord,
  type Transport,
  ONLY_IF_NEW,
} from './transport.js';

const NO_ADDRESS_ADVICE =
  'No address was given: set serverAddr or NACOS_SERVER_ADDR, or start a development server with ' +
  '"npx --no nacos-nest serve".';
const RESTORE_TRIES = 10;

/** What gRPC and HTTP share: the login, the links and the probes of other nodes. */
export abstract class NetworkTransport<S extends Session> implements Transport {
  abstract readonly config: ConfigTransport;
  abstract readonly naming: NamingTransport;
  readonly connections: Link<S>[] = [];
  readonly requests$ = new Subject<RequestRecord>();
  private readonly auth: Authenticator;
  /** One for all links, since waking the process costs more than a check. */
  private readonly healthChecks: PeriodicTask;
  private readonly closing = new AbortController();

  constructor(protected readonly parts: Network) {
    this.auth = new Authenticator(parts, this.closing.signal);
    // A link that waits for an answer must not hold up the checks of another.
    const checkAll = (): void => this.connections.forEach((link) => void link.checkHealth());
    this.healthChecks = new PeriodicTask(parts.context.problems, 'A health check', checkAll);
  }

  /** Resolves if the server answers at any of its addresses. It leaves nothing open. */
  async probe(server: Server, signal: AbortSignal): Promise<ServerFacts> {
    const { settings, http } = this.parts;
    await settings.tls?.renew?.(0);
    const attempt = async (node: ServerNode, own: AbortSignal): Promise<S> => this.createSession(node).start(own, true);
    return (await http.hosts.firstNodeToAnswer(server, attempt, signal, settings.requestTimeoutMs)).facts;
  }

  /** Its requests go to the node of the first connection, which is that of config. */
  get admin(): AdminTransport {
    const send = createAdminSender(this.connections[0]!);
    return { config: new ConfigAdminApi(send, this.config), naming: new NamingAdminApi(send) };
  }

  async probeServers(): Promise<void> {
    const connected = new Set(this.connections.map((link) => link.state.server));
    const others = this.parts.servers.getServers().filter((server) => !connected.has(addressOf(server)));
    await Promise.all(others.map((server) => this.probeAndReport(server)));
    for (const link of this.connections) link.leaveIfUnlisted();
  }

  close(): void {
    this.closing.abort();
    this.healthChecks.close();
    for (const link of this.connections) link.close();
    this.requests$.complete();
  }

  /** `linkName` is missing for a probe. */
  protected abstract createSession(node: ServerNode, linkName?: string): S;

  /** It opens no socket until its first request. */
  protected addLink(name: string, roles: readonly string[], ownAdvice = ''): Link<S> {
    const link = new Link({
      ...this.parts,
      name,
      roles,
      createSession: (node) => this.createSession(node, name),
      auth: this.auth,
      advice: `${this.parts.settings.usesDefaultAddress ? NO_ADDRESS_ADVICE : ''} ${ownAdvice}`.trim(),
      probe: (server) => void this.probeAndReport(server),
      requests$: this.requests$,
    });
    this.connections.push(link);
    link.opened$.subscribe(() => this.healthChecks.start(this.parts.settings.intervals.healthCheckMs));
    return link;
  }

  private async probeAndReport(server: Server): Promise<void> {
    const { servers } = this.parts;
    const { log } = this.parts.context;
    const failure = await this.probe(server, this.closing.signal).then(() => undefined, messageOf);
    const isIn = (list: readonly Server[]): boolean => list.some((each) => addressOf(each) === addressOf(server));
    if (this.closing.signal.aborted || !isIn(servers.getServers())) return;
    const wasHealthy = isIn(servers.getHealthyServers());
    servers.setHealthy(server, failure === undefined);
    if (wasHealthy && failure) log.warn(`The Nacos node ${addressOf(server)} does not answer. ${failure}`);
    if (!wasHealthy && !failure) log.log(`The Nacos node ${addressOf(server)} answers again.`);
  }
}

/** The requests for one document, in one protocol. */
export interface DocumentApi<S extends Session = Session> {
  read(node: NodeClient<S>, key: DocumentKey, tag?: string): Promise<StoredDocument | undefined>;
  publish(node: NodeClient<S>, key: DocumentKey, write: DocumentWrite): Promise<void>;
  remove(node: NodeClient<S>, key: DocumentKey): Promise<void>;
  stopGray(node: NodeClient<S>, key: DocumentKey, variant: DocumentVariant): Promise<void>;
}

/** What config over gRPC and over HTTP share. Each adds its own way to listen. */
export abstract class NetworkConfigTransport<S extends Session> implements ConfigTransport {
  readonly changed$ = new Subject<DocumentKey>();

  constructor(
    readonly connection: Link<S>,
    private readonly api: DocumentApi<S>,
  ) {}

  abstract listen(entries: readonly ListenEntry[]): Promise<void>;
  abstract unlisten(keys: readonly DocumentKey[]): Promise<void>;

  read(key: DocumentKey, tag?: string): Promise<StoredDocument | undefined> {
    // A read that meets a write is rejected, and succeeds a moment later.
    const onError = isKind('being-written');
    return this.connection.call('config.read', (node) =>
      repeat(() => this.api.read(node, key, tag), { forMs: 500, signal: node.session.ended, onError }),
    );
  }

  async readBase(key: DocumentKey): Promise<StoredDocument | undefined> {
    const stored = await this.read(key);
    if (!stored?.variant) return stored;
    const row = await this.connection.call('config.describe', (node) => tryReadRow(node, key));
    if (row === undefined) return undefined;
    if (row === null || row.isDecrypted) {
      const message =
        `This client gets a gray variant of ${describeDocument(key)}, and the admin API of Nacos does not give it the base. ` +
        'Log in with an account that may read the document, or read it on a host that the gray release leaves out.';
      throw new NacosError('NOT_SUPPORTED', message);
    }
    const { content, md5, type, encryptedDataKey } = row;
    return { content, md5, type, encryptedDataKey };
  }

  /** Only the admin API tells the description. Where it cannot be used, a read still gives the type. */
  async describe(key: DocumentKey): Promise<DocumentDetails | undefined> {
    const row = await this.fetchRow(key);
    return row === null ? this.read(key) : row && { type: row.type, attributes: row.attributes, row };
  }

  async publish(key: DocumentKey, write: DocumentWrite): Promise<void> {
    const isTooLong = key.dataId.length > 255 || key.group.length > 128;
    const { node, isRefused } = await this.send(key, write).catch((error: unknown) => {
      throw isTooLong && hasCode(error, 'SERVER_ERROR') ? badInput(LONG_NAME) : error;
    });
    // Derby can report success for a row that it did not insert: one that does not fit, or that another writer has added.
    if (isTooLong && (await this.fetchRow(key)) === undefined) throw badInput(LONG_NAME);
    // Leases test the server's compare-and-set themselves, and read around a wrong cache.
    const isChecked = Boolean(write.casMd5) && key.group !== LEASE_GROUP;
    const isDoubtful = isChecked && (write.casMd5 === ONLY_IF_NEW || (await node.traits.hasQuirk('hidesLostCas')));
    if (!isRefused && !(isDoubtful && (await this.wasLost(key, write)))) return;
    if (isChecked && (await node.traits.hasQuirk('servesLostCas'))) await this.restoreCache(key).catch(() => undefined);
    throw casConflict();
  }

  remove(key: DocumentKey): Promise<void> {
    return this.connection.call('config.remove', (node) => this.api.remove(node, key));
  }

  stopGray(key: DocumentKey, variant: DocumentVariant): Promise<void> {
    return this.connection.call('config.stopGray', (node) =>
      this.api.stopGray(node, key, variant).catch((error: unknown) => {
        if (kindOf(error) !== 'no-such-variant') throw error;
      }),
    );
  }

  protected readDetails(node: NodeClient, key: DocumentKey): Promise<DocumentRow | undefined | null> {
    return tryReadRow(node, key);
  }

  private fetchRow(key: DocumentKey): Promise<DocumentRow | undefined | null> {
    return this.connection.call('config.describe', (node) => this.readDetails(node, key));
  }

  /** `isRefused` says that `casMd5` did not match. */
  private async send(key: DocumentKey, write: DocumentWrite): Promise<{ node: NodeClient; isRefused: boolean }> {
    let asked!: NodeClient;
    const publish = (node: NodeClient<S>): Promise<void> =>
      this.api.publish((asked = node), key, write).catch((error: unknown) => {
        // A publish with a `casMd5` that changed no row has lost the comparison.
        throw write.casMd5 && kindOf(error) === 'no-row-changed' ? casConflict() : error;
      });
    try {
      // If the first try arrived, a second would report a conflict with our own write.
      await this.connection.call('config.publish', publish, { repeatable: !write.casMd5 });
      return { node: asked, isRefused: false };
    } catch (error) {
      if (!hasCode(error, 'CAS_CONFLICT')) throw error;
      return { node: asked, isRefused: true };
    }
  }

  /** Whether the database never took the text. Where it cannot be read, the server's word stands. */
  private async wasLost(key: DocumentKey, { content, casMd5 }: DocumentWrite): Promise<boolean> {
    const isOurs = (text: StoredDocument): boolean => text.content === content || text.md5 === md5Of(content);
    const row = await this.fetchRow(key);
    if (row === null || (row && isOurs(row))) return false;
    // If a later write has already replaced our text, the history has it.
    const history = new ConfigAdminApi(createAdminSender(this.connection), this);
    for (const { id } of (await history.listRevisions(key, { pageNo: 1, pageSize: 50 })).items) {
      const replaced = await history.readRevision(key, id);
      if (replaced && isOurs(replaced)) return false;
      if (replaced?.md5 === casMd5 || replaced?.action === 'created') break;
    }
    return true;
  }

  /** Publishes the winner's text again, which is the only way to make the nodes serve it. That write can lose too. */
  private async restoreCache(key: DocumentKey): Promise<void> {
    for (let tries = 0; tries < RESTORE_TRIES; tries++) {
      const row = await this.fetchRow(key);
      if (!row || row.isDecrypted) return;
      const { content, md5: casMd5, type = 'text', encryptedDataKey, attributes } = row;
      if (!(await this.send(key, { content, type, casMd5, encryptedDataKey, attributes })).isRefused) return;
    }
  }
}

/** It also gives `null` if this server has no admin API, or does not let this account use it. */
async function tryReadRow(node: NodeClient, key: DocumentKey): Promise<DocumentRow | undefined | null> {
  try {
    return await readRow((...request) => sendAdmin(node, ...request), key);
  } catch (error) {
    if (hasCode(error, 'NOT_SUPPORTED', 'FORBIDDEN', 'INVALID_ARGUMENT', 'SERVER_ERROR')) return null;
    throw error;
  }
}
