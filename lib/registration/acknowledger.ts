import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { ProblemRegistry } from '../common/problems.js';
import { Reconciler } from '../common/reconciler.js';
import { withTimeout } from '../common/waiting.js';
import type { DocumentLayer } from '../config/layers/document-layer.js';
import type { LayerStack } from '../config/layers/layer-stack.js';
import type { ConnectionSettings } from '../transport/connection.settings.js';
import { toAcknowledgementInstance, toAcknowledgementService } from '../transport/protocol/acknowledgement.js';
import { documentId } from '../transport/protocol/document.js';
import type { NamingTransport } from '../transport/transport.js';

type LayerOutcome = Pick<DocumentLayer, 'spec' | 'outcome'>;

const CLOSE_TIMEOUT_MS = 1500;

/** Keeps Nacos told of what this app did with the latest version of each layer. */
export class Acknowledger {
  private readonly id = `${process.pid}-${randomBytes(4).toString('hex')}`;
  /** By document. */
  private readonly layers = new Map<string, LayerOutcome>();
  private readonly writes: Reconciler<string>;
  private beat = 0;
  private isClosing = false;

  constructor(
    { inNacos, changed$ }: LayerStack,
    private readonly transport: NamingTransport,
    private readonly settings: ConnectionSettings,
    problems: ProblemRegistry,
  ) {
    this.writes = new Reconciler(problems, {
      connection: transport.connection,
      sessionKeys: () => this.layers.keys(),
      apply: (id) => this.write(this.layers.get(id)!),
      problemOf: (_id, { message }) => ({
        kind: 'acknowledgement',
        reason: `Nacos has not taken this app's acknowledgements, so rollouts and --wait do not see them. ${message}`,
      }),
    });
    changed$.subscribe(() => inNacos.forEach(({ spec, outcome }) => this.update({ spec, outcome })));
  }

  /** Says that this process did not die, so that a rollout goes on without it. */
  async close(): Promise<void> {
    this.isClosing = true;
    if (this.transport.connection.state.state === 'connected') {
      const writes = Array.from(this.layers.keys(), (id) => this.writes.run(id));
      await withTimeout(Promise.allSettled(writes), CLOSE_TIMEOUT_MS, () => []);
    }
    this.writes.close();
  }

  private update(layer: LayerOutcome): void {
    const id = documentId(layer.spec.key);
    if (!layer.outcome || isDeepStrictEqual(layer, this.layers.get(id))) return;
    this.layers.set(id, layer);
    this.writes.schedule(id);
  }

  private async write({ spec: { key, refresh }, outcome }: LayerOutcome): Promise<number | void> {
    const { transport, id } = this;
    const { appName, gray, intervals } = this.settings;
    const service = toAcknowledgementService(key);
    const mode = this.isClosing ? 'closed' : refresh ? 'live' : 'pinned';
    const report = { id, appName, address: gray!.clientIp!, mode, beat: this.beat++, ...outcome! } as const;
    const instance = toAcknowledgementInstance(report);
    if (mode === 'closed') {
      // Nacos shows a write half a second late. An instance that went with our connection would never be seen.
      await transport.setInstances(service, []);
      return transport.registerUnattended?.(service, instance);
    }
    await transport.setInstances(service, [instance]);
    return refresh && report.variant === 'beta' ? intervals.beatMs : transport.heartbeats?.rewriteInMs(service);
  }
}
