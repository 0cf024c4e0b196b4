import { NEVER, type Observable, of, Subject } from 'rxjs';
import type { Connection, ConnectionState } from '../common/connection.js';
import { NacosError } from '../common/nacos.error.js';
import type { ProblemRegistry } from '../common/problems.js';
import { type Instance, serviceId, type ServiceKey } from './protocol/instance.js';
import type {
  ConfigTransport,
  McpTransport,
  NamingTransport,
  PatternTransport,
  RequestRecord,
  ServiceUpdate,
  Transport,
} from './transport.js';

const SWITCHED_OFF = 'Nacos is switched off by the option enabled or by NACOS_ENABLED';

function rejectWrite(): Promise<never> {
  return Promise.reject(new NacosError('NOT_SUPPORTED', `${SWITCHED_OFF}, so nothing can be written to it.`));
}

async function doNothing(): Promise<undefined> {}

/** For `enabled: false`: a Nacos that has nothing, takes no write, and is never dialled. */
export class DisabledTransport implements Transport {
  private readonly state: ConnectionState = Object.freeze({ state: 'idle', since: new Date() });
  private readonly connection: Connection = {
    name: 'disabled',
    roles: ['config', 'naming'],
    sessionCount: 0,
    state: this.state,
    state$: of(this.state),
    opened$: NEVER,
  };
  private readonly updates = new Subject<ServiceUpdate>();
  private readonly noPatterns: PatternTransport = {
    connection: this.connection,
    changed$: NEVER,
    sync: async () => [],
    unwatch: doNothing,
  };

  readonly connections = [this.connection];
  readonly requests$: Observable<RequestRecord> = NEVER;

  readonly config: ConfigTransport = {
    connection: this.connection,
    changed$: NEVER,
    read: doNothing,
    readBase: doNothing,
    describe: rejectWrite,
    publish: rejectWrite,
    remove: rejectWrite,
    stopGray: rejectWrite,
    listen: doNothing,
    unlisten: doNothing,
  };

  readonly naming: NamingTransport = {
    connection: this.connection,
    updates$: this.updates,
    // An empty list only takes back a registration that has failed.
    setInstances: (_service, instances) => (instances.length > 0 ? rejectWrite() : doNothing()),
    writePersistent: rejectWrite,
    query: async (service) => this.warnOfNoInstances(service),
    subscribe: async (service) => this.updates.next({ service, instances: this.warnOfNoInstances(service) }),
    unsubscribe: doNothing,
    listServices: async () => [],
  };

  readonly patterns = { config: this.noPatterns, naming: this.noPatterns };
  readonly mcp: McpTransport = { connection: this.connection, query: doNothing, release: rejectWrite };

  constructor(private readonly problems: ProblemRegistry) {}

  async probeServers(): Promise<void> {}

  close(): void {}

  private warnOfNoInstances(service: ServiceKey): readonly Instance[] {
    const example = `{ ${JSON.stringify(service.name)}: ['127.0.0.1:7001'] }`;
    this.problems.warnOnce(
      `${SWITCHED_OFF}, so ${serviceId(service)} has no instances. Give them in naming.services: ${example}.`,
    );
    return [];
  }
}
