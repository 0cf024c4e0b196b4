import { type Observable, ReplaySubject, Subject } from 'rxjs';
import type { Log } from '../common/log.js';
import { drain, type Drainable } from './drain.js';
import { findFileWatcher } from './file-watcher.js';
import { SecondSignal } from './second-signal.js';
import { Traffic } from './traffic.js';

/** Where the app takes calls. */
export interface Listener {
  readonly address: string;
  readonly port: number;
  readonly secure: boolean;
  /** Set if gRPC is served on another port. */
  readonly grpcPort?: number;
}

export interface HostedRegistrar extends Drainable {
  /** Called when the app has booted, before it listens. A throw fails the start. */
  start(): void;
}

/**
 * The app, as registration sees it. All clients of one app share it, so that they drain together. This base class is an
 * app with no server.
 */
export class Host {
  protected readonly registrars: HostedRegistrar[] = [];
  protected readonly traffic = new Traffic();
  protected readonly listening = new Subject<void>();
  private readonly closing = new ReplaySubject<void>(1);
  private isWatching = false;
  private fileWatcher?: string;
  private secondSignal?: SecondSignal;
  private draining?: Promise<void>;
  private isClosing = false;

  /** Fires when the server to register has begun to listen, and for each further one after that. */
  readonly listening$: Observable<void> = this.listening.asObservable();
  /** Fires when the app begins to close, before its drain. */
  readonly closing$: Observable<void> = this.closing.asObservable();

  constructor(private readonly log: Log) {}

  get isDraining(): boolean {
    return this.draining !== undefined;
  }

  get canListen(): boolean {
    return false;
  }

  get listener(): Listener | undefined {
    return undefined;
  }

  add(registrar: HostedRegistrar): void {
    this.registrars.push(registrar);
  }

  /** Begins to collect what the drain will need. Until this is called, the app's servers are left alone. */
  watch(): void {
    if (this.isWatching) return;
    this.isWatching = true;
    void findFileWatcher().then((name) => (this.fileWatcher = name));
    this.watchServers();
  }

  drain(): Promise<void> {
    return (this.draining ??= this.runDrain());
  }

  /** The drain of an app that is being closed, usually by a signal. */
  drainForClose(): Promise<void> {
    if (!this.isClosing) this.secondSignal?.restart();
    this.isClosing = true;
    this.closing.next();
    return this.drain();
  }

  protected watchServers(): void {}

  protected onDrainStart(): void {}

  private async runDrain(): Promise<void> {
    const registrars = this.registrars.filter(({ isInUse }) => isInUse);
    if (registrars.length === 0) return;
    this.onDrainStart();
    const { traffic, log, fileWatcher } = this;
    const secondSignal = (this.secondSignal = new SecondSignal());
    try {
      await drain(registrars, { traffic, log, fileWatcher, signal: secondSignal.received });
    } finally {
      secondSignal.close();
    }
  }
}
