import type { AddressInfo } from 'node:net';
import type { Observable } from 'rxjs';
import type { Instance } from '../../transport/protocol/instance.js';
import { describeServers, ServerListManager } from '../../transport/server-list/server-list.manager.js';
import { addressOf, type Server } from '../../transport/server-list/server.js';
import { arrange, MemberSource } from './member-source.js';
import { findOwnMember } from './own-member.js';
import type { Headers } from './replica-status.js';
import { Membership } from './membership.js';
import { Reporter, type ReporterParts } from './reporter.js';
import type { StatusReply } from './status-exchange.js';

export interface ClusterParts extends ReporterParts {
  /** For members from a service. */
  readonly instances$?: Observable<readonly Instance[]>;
}

export interface OwnAddress {
  readonly server: Server;
  /** Given if another name of this machine may stand for it in the members. */
  readonly bound?: AddressInfo;
  /** Whether this app serves HTTPS, and so its replicas do. */
  readonly secure: boolean;
}

const NOT_LISTENING = 503;

/** This app among its replicas, from the time that it listens until it closes. */
export class ClusterMembership extends Membership {
  readonly standalone = false;
  private listedAtStart: readonly Server[] = [];
  private reporter?: Reporter;
  private ticksUnlisted = 0;

  constructor(
    private readonly parts: ClusterParts,
    private readonly source: MemberSource = new MemberSource(parts.settings.members),
  ) {
    super(source, parts.settings, parts.context);
    this.setAdWeights(parts.settings.adWeights);
    this.members.changes$.subscribe(({ added, removed }) => {
      this.reporter?.forget(removed);
      if (added.length > 0) void this.reporter?.report();
      if (this.self && this.detector.has(addressOf(this.self))) parts.context.problems.resolve(this, 'replicas');
    });
    this.members.healthyServers$.subscribe((healthy) => {
      if (this.isActive() && healthy.length > 0)
        parts.context.log.log(`The healthy replicas are ${describeServers(healthy)}.`);
    });
  }

  get self(): Server | undefined {
    return this.reporter?.self;
  }

  /** Reads a list or a file, so that a bad one fails the start. Its ports may depend on ours, so it is not used yet. */
  override async prepare(): Promise<void> {
    if (this.parts.instances$) return;
    const preview = new ServerListManager(this.source, this.parts.context);
    await preview.start().finally(() => preview.close());
    this.listedAtStart = preview.getServers();
  }

  /** Called once the app listens. It throws if a list or a file leaves this replica out. */
  join({ server, bound, secure }: OwnAddress): void {
    const { instances$, context } = this.parts;
    const listed = arrange(this.listedAtStart, server.port);
    const { host, port } = instances$ ? server : findOwnMember(listed, server, bound);
    this.source.ownPort = port;
    this.reporter = new Reporter(
      this.parts,
      { host, port, secure },
      { detector: this.detector, members: () => this.members.getServers(), check: () => this.check() },
    );
    context.log.log(`This replica is ${addressOf({ host, port })}.`);
    this.members.accept(listed);
    instances$?.subscribe((instances) => {
      this.source.instances = instances;
      // The first replica finds the service empty until it has registered, which is normal.
      if (instances.length > 0 || this.members.getServers().length > 0) void this.members.refresh();
    });
  }

  override async refresh(): Promise<void> {
    if (this.isActive() && this.parts.settings.refreshMs) await this.members.refresh();
  }

  /** It does not wait for the peers, so that a silent one never delays the next round. */
  override report(): void {
    if (!this.reporter || !this.isActive()) return;
    this.reporter.tick();
    const own = addressOf(this.reporter.self);
    this.ticksUnlisted = this.detector.has(own) ? 0 : this.ticksUnlisted + 1;
    // Not at the first tick: registering takes a moment, and a drain comes before the close.
    if (this.ticksUnlisted >= 2) {
      const reason = `This replica, ${own}, is not in the list from ${this.source.description}. It owns no key.`;
      this.parts.context.problems.report(this, { kind: 'replicas', reason });
    }
  }

  receive(headers: Headers): StatusReply {
    return this.reporter?.receive(headers) ?? { status: NOT_LISTENING };
  }

  async leave(): Promise<void> {
    if (this.isActive()) await this.reporter?.leave();
  }

  private isActive(): boolean {
    return this.reporter?.leaving === false;
  }
}
