import { Subject } from 'rxjs';
import type { Log } from '../common/log.js';
import { afterSocketPoll } from '../common/waiting.js';
import type { BoundAddress } from './choose-address.js';
import { Drain, type HostedRegistration } from './drain.js';
import { findFileWatcher } from './file-watcher.js';
import { Traffic } from './traffic.js';

/** Time for a WebSocket's closing handshake, which the app may have begun in its teardown. */
const CLOSE_HANDSHAKE_MS = 250;

/** The elections and locks of one client, as the shutdown sees them. */
interface LeaseHolder {
  /** Starts no more work as a leader, and tells the running work to stop. */
  stepDown(): void;
  /** Resolves when the work that runs now has ended. Its leases are renewed meanwhile. */
  finishWork(): Promise<unknown>;
}

/** One Ctrl-C or `systemctl stop` can arrive twice: directly, and passed on by npm or the Nest CLI. */
const DUPLICATE_MS = 250;

/** The app that the clients run in. They share it, so that they shut down together. This base class has no server. */
export class Host {
  protected readonly registrations: HostedRegistration[] = [];
  protected readonly traffic = new Traffic();
  protected readonly listening = new Subject<void>();
  private readonly leaseHolders = new Set<LeaseHolder>();
  private readonly secondSignal = new AbortController();
  private isWatching = false;
  private hasLookedForFileWatcher = false;
  private fileWatcher?: string;
  private draining?: Promise<void>;
  private shuttingDown?: Promise<void>;

  /** Fires when the server to register has begun to listen, and for each further one after that. */
  readonly listening$ = this.listening.asObservable();
  isClosing = false;
  isDraining = false;

  constructor(protected readonly log: Log) {}

  get canListen(): boolean {
    return false;
  }

  get boundAddress(): BoundAddress | undefined {
    return undefined;
  }

  addRegistration(registration: HostedRegistration): void {
    this.registrations.push(registration);
  }

  addLeaseHolder(holder: LeaseHolder): void {
    this.leaseHolders.add(holder);
    this.lookForFileWatcher();
  }

  /** Begins to collect what the drain will need. Until this is called, the app's servers are left alone. */
  watch(probes: readonly string[]): void {
    this.traffic.addProbes(probes);
    if (this.isWatching) return;
    this.isWatching = true;
    this.lookForFileWatcher();
    this.watchServers();
  }

  drain(): Promise<void> {
    this.isDraining = true;
    return (this.draining ??= this.createDrain().run());
  }

  /** All that comes before the app's own teardown. */
  shutDown(): Promise<void> {
    return (this.shuttingDown ??= this.runShutdown());
  }

  /** After the app's goodbyes. Its server would wait for ever for a WebSocket that no gateway closes. */
  protected closeConnections(): void {
    this.traffic.closeAllAfter(CLOSE_HANDSHAKE_MS);
  }

  protected watchServers(): void {}

  private async runShutdown(): Promise<void> {
    const waits = this.createDrain();
    const stopListening = onSecondSignal(() => this.secondSignal.abort());
    this.isClosing = true;
    try {
      for (const holder of this.leaseHolders) holder.stepDown();
      await this.drain();
      await waits.waitForLeaseWork(Promise.all([...this.leaseHolders].map((holder) => holder.finishWork())));
    } finally {
      stopListening();
    }
    // A teardown hook may wait for its WebSockets.
    this.traffic.closeAllAfter(Math.max(CLOSE_HANDSHAKE_MS, waits.deadline - performance.now()));
  }

  private createDrain(): Drain {
    return new Drain(this.registrations, this.traffic, this.log, this.secondSignal.signal, this.fileWatcher);
  }

  private lookForFileWatcher(): void {
    if (this.hasLookedForFileWatcher) return;
    this.hasLookedForFileWatcher = true;
    void findFileWatcher().then((name) => (this.fileWatcher = name));
  }
}

/** Which of the signals that stop an app have a handler, such as that of `enableShutdownHooks()`. */
export function listHandledSignals(): string[] {
  return ['SIGINT', 'SIGTERM'].filter((signal) => process.listenerCount(signal) > 0);
}

/** Calls `listener` for each SIGINT or SIGTERM that is no duplicate of one just received. Gives a function that stops it. */
function onSecondSignal(listener: () => void): () => void {
  let isDuplicate = true;
  // After a stall, a duplicate may be waiting unread.
  const timer = setTimeout(() => void afterSocketPoll().then(() => (isDuplicate = false)), DUPLICATE_MS).unref();
  const onSignal = (): void => (isDuplicate ? undefined : listener());
  // Where the app has no handler, the signal ends the process, and a handler of ours would prevent that.
  const signals = listHandledSignals();
  for (const signal of signals) process.on(signal, onSignal);
  return () => {
    clearTimeout(timer);
    for (const signal of signals) process.off(signal, onSignal);
  };
}
