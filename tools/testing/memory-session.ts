import { BehaviorSubject, NEVER, type Observable } from 'rxjs';
import type { Connection, ConnectionState } from '../../lib/common/connection.js';
import type { ConnectionSettings } from '../../lib/transport/connection.settings.js';
import type { GrayIdentity } from '../../lib/transport/protocol/gray.js';
import { translateRefusal } from '../../lib/transport/transport.error.js';
import type { MemoryNacos } from '../memory/memory-nacos.js';
import { Refusal } from '../memory/refusal.js';
import { type ClientInfo, ClientSession } from '../memory/watchers.js';

/** One client's connection to a Nacos in memory. */
export class MemorySession extends ClientSession implements Connection {
  private readonly states = new BehaviorSubject<ConnectionState>(
    Object.freeze({ state: 'connected', since: new Date() }),
  );

  readonly name = 'memory';
  readonly roles = ['config', 'naming'];
  readonly sessionCount = 1;
  readonly state$: Observable<ConnectionState> = this.states.asObservable();
  readonly opened$: Observable<void> = NEVER;
  readonly client: ClientInfo;
  readonly identity: GrayIdentity;
  readonly namingNamespace: string;
  readonly transport: ConnectionSettings['transport'];

  constructor(
    readonly nacos: MemoryNacos,
    { gray, appName, namingNamespace, transport }: ConnectionSettings,
  ) {
    super();
    this.client = { ip: gray?.clientIp ?? '127.0.0.1', port: 0, appName };
    this.identity = { clientIp: this.client.ip, tag: gray?.tag };
    this.namingNamespace = namingNamespace;
    this.transport = transport;
  }

  get state(): ConnectionState {
    return this.states.value;
  }

  /** Turns a refusal into the error that the same answer gives over the network. */
  async request<T>(action: (nacos: MemoryNacos) => T | Promise<T>): Promise<T> {
    try {
      return await action(this.nacos);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw translateRefusal({ address: this.name, status: error.code, message: error.message, secrets: [] });
    }
  }

  override close(): void {
    super.close();
    this.states.next(Object.freeze({ state: 'closed', since: new Date() }));
    this.states.complete();
  }
}
