import { BehaviorSubject, NEVER, type Observable } from 'rxjs';
import type { Connection, ConnectionState } from '../../lib/common/connection.js';

/** Connected from the start until the app closes. */
export class MemoryConnection implements Connection {
  private readonly states = new BehaviorSubject<ConnectionState>(
    Object.freeze({ state: 'connected', since: new Date() }),
  );

  readonly name = 'memory';
  readonly roles = ['config', 'naming'];
  readonly sessionCount = 1;
  readonly state$: Observable<ConnectionState> = this.states.asObservable();
  readonly opened$: Observable<void> = NEVER;

  get state(): ConnectionState {
    return this.states.value;
  }

  close(): void {
    this.states.next(Object.freeze({ state: 'closed', since: new Date() }));
    this.states.complete();
  }
}
