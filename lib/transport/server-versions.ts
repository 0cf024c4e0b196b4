// What each version of Nacos, and r-nacos, can do, and its quirks. Other code asks by name, and never compares versions.
import { parseObject } from '../common/json.js';
import { NacosError } from '../common/nacos.error.js';
import { addressOf, type Server } from './server-list/server.js';

export type ApiGeneration = 'v1' | 'v3';

/** What one session has learned of its node. */
export interface ServerFacts {
  /** `v1` wherever the node has it, because only that API can hold a long poll. */
  clientApi: ApiGeneration;
  /** The one that last had the route of an admin request. */
  adminApi: ApiGeneration;
  /** From the gRPC handshake. */
  connectionId?: string;
  /** From the gRPC handshake. Nacos before 2.3, and r-nacos, send none. */
  abilities?: Readonly<Record<string, unknown>>;
  /** The answers of `ServerTraits.hasQuirk`. */
  quirks?: Partial<Record<Quirk, Promise<boolean>>>;
}

type ServerState = Readonly<Record<string, unknown>>;

const TRAITS = {
  fuzzyWatch: (server) => server.isNacos3,
  mcp: ({ facts }) => facts.abilities?.mcp === true,
  persistentOverGrpc: ({ facts }) => facts.abilities?.supportPersistentInstanceByGrpc === true,
  casOverGrpc: ({ facts }) => !isRNacos(facts),
  casOverHttp: (server) => server.isAtLeast('2.3'),
  dataKeyOverGrpc: (server) => server.facts.abilities !== undefined || server.isAtLeast('2.1'),
  dataKeyOverHttp: (server) => server.isAtLeast('2.3'),
  dataKeyWithCas: (server) => server.isAtLeast('2.3.1'),
  /** On Derby it reports success for a `casMd5` that did not match. These versions do not tell their database. */
  hidesLostCas: async (server) =>
    (server.facts.connectionId !== undefined && !server.facts.abilities) || !(await server.isAtLeast('2.3.2')),
  /** A cluster on embedded storage gives clients the text of a write whose `casMd5` did not match. */
  servesLostCas: async (server) => {
    const { startup_mode, standalone_mode, datasource_platform } = await server.readState();
    return (startup_mode ?? standalone_mode) === 'cluster' && (datasource_platform || 'derby') === 'derby';
  },
  /** Once Nacos 3 has pushed a change to a listener with the empty tenant, it drops the tenant for the rest. Java 3 ignores those. */
  listensNeedPublic: (server) => server.isNacos3,
  listenersNeedWrite: (server) => server.isAtLeast('3'),
  /** r-nacos ignores the gray rule: it would give a variant to every client, and delete the base in place of a variant. */
  grayOverGrpc: ({ facts }) => !isRNacos(facts),
  grayOverHttp: (server) => server.isAtLeast('0'),
  /** It stops any variant by its gray name, also over gRPC. */
  grayNames: (server) => server.isAtLeast('2.5'),
  /** The v1 route that stops a variant answers with no text when it fails. */
  silentStopGray: (server) => server.isAtLeast('3'),
  /** A write replaces all of a connection's instances of a service, and any deregistration removes all. r-nacos only adds. */
  oneSlotPerService: ({ facts }) => facts.abilities !== undefined,
  /** Nacos 1.x, which has no gRPC, loads its roles 5 s after it starts to answer, and permits nothing until then. */
  lateRoles: async (server) =>
    server.facts.connectionId === undefined && (await server.isAtLeast('1')) && !(await server.isAtLeast('2')),
} satisfies Record<string, (server: ServerTraits) => boolean | Promise<boolean>>;

type Quirk = 'hidesLostCas' | 'servesLostCas' | 'listenersNeedWrite' | 'lateRoles';

const NO_GRAY = 'Nothing was changed: this server is r-nacos or hides its version, and may have no gray releases.';
const IGNORES_CAS = 'Nothing was published: this server would ignore casMd5 and overwrite the document.';
const IGNORES_KEY =
  'Nothing was published: this server would ignore encryptedDataKey and leave the document unreadable.';

/** What to tell the user of a server that lacks the trait. */
const REFUSALS = {
  fuzzyWatch: 'A watch by pattern needs Nacos 3.0 or later',
  mcp: 'The MCP registry needs Nacos 3.0.3 or later',
  casOverGrpc: `${IGNORES_CAS} It is r-nacos.`,
  casOverHttp: `${IGNORES_CAS} Over HTTP that needs Nacos 2.3 or later.`,
  dataKeyOverGrpc: `${IGNORES_KEY} That needs Nacos 2.1 or later.`,
  dataKeyOverHttp: `${IGNORES_KEY} Over HTTP that needs Nacos 2.3 or later.`,
  dataKeyWithCas: `${IGNORES_KEY} Together with casMd5 that needs Nacos 2.3.1 or later.`,
  grayOverGrpc: NO_GRAY,
  grayOverHttp: NO_GRAY,
};

const VERSION = /^\d+\.\d+(?:\.\d+)?/;
const VERSION_PATHS = ['/v1/console/server/state', '/v3/admin/core/state'];

/** Answers for one request. The version is kept no longer, because a load balancer can hide a change. */
export class ServerTraits {
  private state?: Promise<ServerState>;

  constructor(
    readonly facts: ServerFacts,
    private readonly server: Server,
    private readonly get: (path: string) => Promise<{ text: string }>,
  ) {}

  /** As far as the gRPC handshake tells. */
  get isNacos3(): boolean {
    return this.facts.abilities?.fuzzyWatch === true;
  }

  async has(trait: keyof typeof TRAITS): Promise<boolean> {
    return TRAITS[trait](this);
  }

  /** For what only adds a check or a hint. It asks once in a session, and a closed HTTP port means no. */
  hasQuirk(quirk: Quirk): Promise<boolean> {
    return ((this.facts.quirks ??= {})[quirk] ??= this.has(quirk).catch(() => false));
  }

  async require(trait: keyof typeof REFUSALS): Promise<void> {
    if (await this.has(trait)) return;
    if (trait === 'fuzzyWatch' || trait === 'mcp') throw lacksAbility(trait, addressOf(this.server));
    throw new NacosError('NOT_SUPPORTED', REFUSALS[trait]);
  }

  /** For versions up to 3. It may cost a request. It is `false` for r-nacos, which tells no version. */
  async isAtLeast(wanted: string): Promise<boolean> {
    const version = this.isNacos3 ? '3.0' : VERSION.exec(String((await this.readState()).version))?.[0];
    return version !== undefined && version.localeCompare(wanted, 'en', { numeric: true }) >= 0;
  }

  /** What the server says of itself. */
  readState(): Promise<ServerState> {
    return (this.state ??= this.fetchState());
  }

  private async fetchState(): Promise<ServerState> {
    for (const path of VERSION_PATHS) {
      const reply = parseObject((await this.get(path)).text);
      const state = (reply?.data ?? reply ?? {}) as ServerState;
      if (VERSION.test(String(state.version))) return state;
    }
    return {};
  }
}

/**
 * Nacos before 2.3 answers on a new naming connection a moment before it can keep anything for it. Until then it drops a
 * registration or a subscription, and reports success. No request tells when that ends; the Java client waits 100 ms.
 */
export function getNamingSetupMs(facts: ServerFacts): number {
  return facts.abilities || isRNacos(facts) ? 0 : 100;
}

/** r-nacos names a connection `<node>_<ip>:<port>`; Nacos has `<millis>_<ip>_<port>`. Nothing else tells them apart. */
function isRNacos({ abilities, connectionId = '' }: ServerFacts): boolean {
  return !abilities && /^\d+_[^_]+:\d+$/.test(connectionId);
}

/** With no address, it is the transport that lacks the ability. */
export function lacksAbility(ability: 'fuzzyWatch' | 'mcp', address?: string): NacosError {
  const lack = address ? `. The server at ${address} does not have it.` : ", and transport: 'grpc'.";
  return new NacosError('NOT_SUPPORTED', REFUSALS[ability] + lack);
}
