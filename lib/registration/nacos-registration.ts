import type { Observable } from 'rxjs';
import type { WriteResult } from '../discovery/naming.options.js';
import type { Host } from './host.js';
import type { Registrar, RegistrationState } from './registrar.js';
import type { InstanceChanges, ReadinessCheck } from './registration.options.js';

/** This app's own instance. With `naming.register` on, it comes and goes with the app and needs no call here. */
export class NacosRegistration {
  /** @internal */
  constructor(
    private readonly registrar: Registrar,
    private readonly host: Host,
  ) {}

  get state(): RegistrationState {
    return this.registrar.state;
  }

  get state$(): Observable<RegistrationState> {
    return this.registrar.state$;
  }

  /**
   * Registers once the readiness checks pass, and rejects if Nacos refuses. Await it after `listen()` to make a refusal
   * stop the start. It gives `off`, and does nothing, where `naming.register` or `NACOS_REGISTER` is `false`.
   */
  register(): Promise<WriteResult | 'off'> {
    return this.registrar.register();
  }

  /** Changes the weight or merges in metadata. Before the app is registered, it gives `pending`. */
  update(changes: InstanceChanges): Promise<WriteResult> {
    return this.registrar.update(changes);
  }

  /** Adds a check from a provider, in its constructor or `onModuleInit`. */
  addReadinessCheck(check: ReadinessCheck): void {
    this.registrar.checks.push(check);
  }

  /** Leaves Nacos and goes on serving, until `register()`. A later drain counts `drainMs` from here. */
  deregister(): Promise<WriteResult> {
    return this.registrar.deregister();
  }

  /** What closing the app does first: leaves Nacos, serves for `drainMs`, stops listening and waits for the last requests. */
  drain(): Promise<void> {
    return this.host.drain();
  }
}
