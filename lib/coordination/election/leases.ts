import { Subscription } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ProblemReport } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { Listens } from '../../config/documents/listens.js';
import type { Host } from '../../registration/host.js';
import type { DocumentKey } from '../../transport/protocol/document.js';
import { LEASE_GROUP } from '../../transport/protocol/names.js';
import type { ConfigTransport } from '../../transport/transport.js';
import { checkCompareAndSet, LeaseDocument } from './lease-document.js';
import { type Claim, Lease, type LeaseKind } from './lease.js';

export interface ElectionSetup {
  readonly transport: ConfigTransport;
  readonly context: ClientContext;
  readonly namespace: string;
  /** `false` when Nacos is switched off. */
  readonly enabled: boolean;
  readonly host: Pick<Host, 'isClosing' | 'addLeaseHolder'>;
}

/**
 * A lease that nobody wants any more is remembered, with how long its holder has been silent. So a series of short waits
 * can take over from a dead holder, as one long wait does.
 */
const MAX_REMEMBERED = 1000;

/** The leases of one client. The reconciler takes their steps, and repeats those that fail. */
export class Leases {
  private readonly byDataId = new Map<string, Lease>();
  private readonly reconciler: Reconciler<Lease>;
  private readonly listens: Listens;
  private readonly subscription = new Subscription();
  /** For each lease with a planned step, how to cancel that. */
  private readonly plannedSteps = new Map<Lease, () => void>();
  private check?: Promise<void>;

  constructor(private readonly setup: ElectionSetup) {
    const { transport, context } = setup;
    this.listens = new Listens(transport, context.problems);
    this.reconciler = new Reconciler<Lease>(context.problems, {
      connection: transport.connection,
      sessionKeys: () => this.wanted(),
      isUrgent: (lease) => lease.term !== undefined,
      apply: (lease) => this.step(lease),
      problemOf: describeFailure,
      recoveryOf: ({ label }) => `Nacos answers again for ${label}.`,
    });
    const { subscription } = this;
    subscription.add(this.reconciler.settled$.subscribe((lease) => this.passOnFailure(lease)));
    subscription.add(transport.changed$.subscribe((key) => this.onChanged(key)));
    subscription.add(transport.listensLost$?.subscribe(() => this.wakeFollowers()));
    subscription.add(this.listens.pollingNeeded$.subscribe(() => this.wakeFollowers()));
  }

  get(kind: LeaseKind, name: string): Lease {
    const dataId = `${kind}.${name}`;
    const lease = this.byDataId.get(dataId) ?? this.create(kind, name, dataId);
    this.byDataId.delete(dataId);
    this.forgetOldest();
    this.byDataId.set(dataId, lease);
    return lease;
  }

  wanted(): Lease[] {
    return [...this.byDataId.values()].filter((lease) => lease.claims.size > 0);
  }

  failureOf(lease: Lease): NacosError | undefined {
    return this.reconciler.failureOf(lease);
  }

  /** Resolves once the server has been told, or the first try has failed. */
  async withdraw(lease: Lease, claim: Claim): Promise<void> {
    if (!lease.remove(claim)) return;
    const told = this.run(lease);
    if (this.setup.transport.connection.state.state === 'connected') await told;
  }

  /** Takes the lease's next step now. It never rejects: the claims hear of a failure, and the reconciler tries again. */
  run(lease: Lease): Promise<void> {
    return this.reconciler.run(lease).catch(() => undefined);
  }

  close(): void {
    this.subscription.unsubscribe();
    this.reconciler.close();
    this.listens.close();
    for (const cancel of this.plannedSteps.values()) cancel();
    for (const lease of this.byDataId.values()) {
      lease.lose(new NacosError('CLOSED', `The app closed while it still worked under ${lease.label}.`));
      lease.claims.clear();
    }
  }

  private async step(lease: Lease): Promise<void> {
    this.plannedSteps.get(lease)?.();
    this.plannedSteps.delete(lease);
    const nextInMs = await lease.step();
    if (nextInMs === undefined || this.subscription.closed) return;
    const cancel = this.setup.context.clock.after(nextInMs, () => this.reconciler.schedule(lease));
    this.plannedSteps.set(lease, cancel);
  }

  private create(kind: LeaseKind, name: string, dataId: string): Lease {
    const { transport, namespace } = this.setup;
    const { clock, log } = this.setup.context;
    const document = new LeaseDocument({ dataId, group: LEASE_GROUP, namespace }, transport, this.listens, clock);
    return new Lease(kind, name, document, { clock, log, checkServer: () => this.checkServer() });
  }

  /** It asks only until the server has passed, since the server logs each conflict. */
  private checkServer(): Promise<void> {
    return (this.check ??= checkCompareAndSet(this.setup.transport, this.setup.namespace).catch((error: unknown) => {
      this.check = undefined;
      throw error;
    }));
  }

  private forgetOldest(): void {
    for (const [dataId, lease] of this.byDataId) {
      if (this.byDataId.size < MAX_REMEMBERED) return;
      if (lease.claims.size === 0) this.byDataId.delete(dataId);
    }
  }

  private passOnFailure(lease: Lease): void {
    const failure = this.failureOf(lease);
    if (failure) for (const claim of Array.from(lease.claims)) claim.onFailure(failure);
  }

  private onChanged({ dataId, group, namespace }: DocumentKey): void {
    const lease = group === LEASE_GROUP && namespace === this.setup.namespace && this.byDataId.get(dataId);
    if (!lease || !lease.document.isFollowed) return;
    lease.document.noteReportedChange();
    this.reconciler.schedule(lease);
  }

  private wakeFollowers(): void {
    for (const lease of this.byDataId.values()) if (lease.document.isFollowed) this.reconciler.schedule(lease);
  }
}

function describeFailure({ claims, label }: Lease, { code, message }: NacosError): ProblemReport | undefined {
  if (claims.size === 0) return undefined;
  const cure = code === 'FORBIDDEN' ? ` The account must be able to read and write the group ${LEASE_GROUP}.` : '';
  return { kind: 'election', reason: `Cannot win or keep ${label}. ${message}${cure}` };
}
