import type { Socket } from 'node:net';
import { FUZZY_WATCH, type PatternKind } from '../../../lib/transport/protocol/fuzzy-watch.js';
import { type GrayIdentity, LABEL_PREFIX, TAG_NAME } from '../../../lib/transport/protocol/gray.js';
import type { PushType } from '../../../lib/transport/protocol/replies.js';
import { type Cancel, type ClientInfo, ClientSession } from '../../memory/watchers.js';
import type { EmbeddedTimings } from '../embedded.options.js';
import { Timers } from '../timers.js';
import { knownAppName, plainAddress } from '../wire.js';
import type { ServerCall } from './server-call.js';

const MODULE_OF_PUSH: Record<PushType, string> = {
  SetupAckRequest: 'internal',
  ClientDetectionRequest: 'internal',
  ConnectResetRequest: 'internal',
  ConfigChangeNotifyRequest: 'config',
  ConfigFuzzyWatchSyncRequest: 'config',
  ConfigFuzzyWatchChangeNotifyRequest: 'config',
  NotifySubscriberRequest: 'naming',
  NamingFuzzyWatchSyncRequest: 'naming',
  NamingFuzzyWatchChangeNotifyRequest: 'naming',
};

/** One TCP connection, which is how Nacos identifies a client. All that it holds is released when the socket closes. */
export class ClientConnection extends ClientSession {
  readonly id: string;
  readonly timers = new Timers();
  /** The `module` label of the setup. */
  module?: string;
  info: ClientInfo;
  /** From the setup. Nacos ignores the `clientIp` of later requests. */
  identity: GrayIdentity = {};
  private stream?: ServerCall;
  private readonly awaitedAcks = new Map<string, (isSuccess: boolean) => void>();
  private lastRequestId = 0;
  private lastActiveAt = performance.now();
  private isClosed = false;

  constructor(
    private readonly socket: Socket,
    private readonly timings: EmbeddedTimings,
  ) {
    super();
    this.id = `${Date.now()}_${socket.remoteAddress}_${socket.remotePort}`;
    this.info = { ip: plainAddress(socket.remoteAddress), port: socket.remotePort ?? 0 };
  }

  get isRegistered(): boolean {
    return this.stream !== undefined;
  }

  /** A second setup changes nothing: the first labels and the first stream stay. */
  register(stream: ServerCall, labels: Readonly<Record<string, unknown>> | undefined, clientIp?: string): void {
    if (this.stream) return;
    this.stream = stream;
    const [module, appName, tag] = [labels?.module, labels?.AppName, labels?.[LABEL_PREFIX + TAG_NAME]].map((label) =>
      typeof label === 'string' ? label : undefined,
    );
    this.module = module;
    const ip = clientIp || this.info.ip;
    this.identity = { clientIp: ip, tag };
    this.info = { ...this.info, ip, appName: knownAppName(appName) };
    this.touch();
    this.probeWhenIdle();
  }

  touch(): void {
    this.lastActiveAt = performance.now();
  }

  /** `onFailure` runs if no successful ack comes in time. The result stops the wait. */
  push(type: PushType, body: object, onFailure: () => void = () => {}): Cancel {
    if (this.isClosed || !this.stream?.isWritable) {
      // As on Nacos, only the next push notices that the stream has ended.
      this.socket.destroy();
      return () => {};
    }
    const requestId = String(++this.lastRequestId);
    const stopWaiting = (): void => {
      this.awaitedAcks.delete(requestId);
      cancelTimer();
    };
    const settle = (isSuccess: boolean): void => {
      stopWaiting();
      if (!isSuccess) onFailure();
    };
    const cancelTimer = this.timers.after(this.timings.ackWaitMs, () => settle(false));
    this.awaitedAcks.set(requestId, settle);
    this.stream.write({ type, body: { headers: {}, requestId, ...body, module: MODULE_OF_PUSH[type] } });
    return stopWaiting;
  }

  pushUntilAcknowledged(type: PushType, body: object): void {
    const again = (): void => this.pushUntilAcknowledged(type, body);
    this.push(type, body, () => this.timers.after(this.timings.pushRetryMs, again));
  }

  onPresence(kind: PatternKind, key: string, exists: boolean): void {
    const { changePush, added, removed } = FUZZY_WATCH[kind];
    const body =
      kind === 'config'
        ? { groupKey: key, changeType: exists ? 'CONFIG_CHANGED' : removed }
        : { serviceKey: key, changedType: exists ? added : removed, syncType: 'FUZZY_WATCH_RESOURCE_CHANGED' };
    this.pushUntilAcknowledged(changePush, body);
  }

  acknowledge({ requestId, resultCode = 200 }: { requestId?: unknown; resultCode?: unknown }): void {
    this.touch();
    this.awaitedAcks.get(String(requestId))?.(resultCode === 200);
  }

  disconnect(): void {
    this.socket.destroy();
  }

  /** Called when the socket has closed. */
  override close(): void {
    this.isClosed = true;
    this.timers.close();
    super.close();
  }

  private probeWhenIdle(): void {
    const { detectionIdleMs, ackWaitMs } = this.timings;
    const remainingMs = this.lastActiveAt + detectionIdleMs - performance.now();
    if (remainingMs <= 0) this.push('ClientDetectionRequest', {}, () => this.disconnect());
    this.timers.after(remainingMs > 0 ? remainingMs : Math.min(detectionIdleMs, ackWaitMs), () => this.probeWhenIdle());
  }
}
