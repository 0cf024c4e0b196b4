import { type Observable, Subject } from 'rxjs';
import type { Log } from '../common/log.js';
import { drain, type Drainable } from './drain.js';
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

/** The app as registration sees it. All clients of one app share it, so that they drain together. This one has no server. */
export class Host {
  protected readonly registrars: HostedRegistrar[] = [];
  protected readonly traffic = new Traffic();
  protected readonly listening = new Subject<void>();
  private draining?: Promise<void>;

  /** Fires when the server to register has begun to listen, and for each further one after that. */
  readonly listening$: Observable<void> = this.listening.asObservable();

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

  /** Until this is called, the app's servers are left alone. */
  watch(): void {}

  drain(): Promise<void> {
    return (this.draining ??= drain(this.registrars, this.traffic, this.log));
  }
}
