// What each version of Nacos, and r-nacos, can do, and its quirks. Other code asks by name, and never compares versions.
import { parseObject } from '../common/json.js';
import { NacosError } from '../common/nacos.error.js';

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

interface Evidence extends ServerFacts {
  readonly isRNacos: boolean;
  /** It costs a request, so look at the facts first. It is `false` for r-nacos, which tells no version. */
  readonly isAtLeast: (major: number, minor?: number, patch?: number) => Promise<boolean>;
  /** What the server says of itself, from the same request. */
  readonly readState: () => Promise<ServerState>;
}

const TRAITS = {
  fuzzyWatch: ({ abilities }) => abilities?.fuzzyWatch === true,
  mcp: ({ abilities }) => abilities?.mcp === true,
  persistentOverGrpc: ({ abilities }) => abilities?.supportPersistentInstanceByGrpc === true,
  casOverGrpc: ({ isRNacos }) => !isRNacos,
  casOverHttp: ({ isAtLeast }) => isAtLeast(2, 3),
  dataKeyOverGrpc: ({ abilities, isAtLeast }) => abilities !== undefined || isAtLeast(2, 1),
  dataKeyOverHttp: ({ isAtLeast }) => isAtLeast(2, 3),
  dataKeyWithCas: ({ abilities, isAtLeast }) => abilities?.fuzzyWatch === true || isAtLeast(2, 3, 1),
  /** On Derby it reports success for a `casMd5` that did not match. These versions do not tell their database. */
  hidesLostCas: async ({ connectionId, abilities, isAtLeast }) =>
    (connectionId !== undefined && !abilities) || (abilities?.fuzzyWatch !== true && !(await isAtLeast(2, 3, 2))),
  /** A cluster on embedded storage gives clients the text of a write whose `casMd5` did not match. */
  servesLostCas: async ({ readState }) => {
    const { startup_mode, standalone_mode, datasource_platform } = await readState();
    return (startup_mode ?? standalone_mode) === 'cluster' && (datasource_platform || 'derby') === 'derby';
  },
  /** Once Nacos 3 has pushed a change to a listener with the empty tenant, it drops the tenant for the rest. Java 3 ignores those. */
  listensNeedPublic: ({ abilities }) => abilities?.fuzzyWatch === true,
  listenersNeedWrite: ({ isAtLeast }) => isAtLeast(3),
  /** r-nacos ignores the gray rule: it would give a variant to every client, and delete the base in place of a variant. */
  grayOverGrpc: ({ isRNacos }) => !isRNacos,
  grayOverHttp: ({ isAtLeast }) => isAtLeast(0),
  /** It stops any variant by its gray name, also over gRPC. Only Nacos 3 has that ability, which saves the request. */
  grayNames: ({ abilities, isAtLeast }) => abilities?.fuzzyWatch === true || isAtLeast(2, 5),
  /** The v1 route that stops a variant answers with no text when it fails. */
  silentStopGray: ({ isAtLeast }) => isAtLeast(3),
  /** A write replaces all of a connection's instances of a service, and any deregistration removes all. r-nacos only adds. */
  oneSlotPerService: ({ abilities }) => abilities !== undefined,
  /** Nacos 1.x, which has no gRPC, loads its roles 5 s after it starts to answer, and permits nothing until then. */
  lateRoles: async ({ connectionId, isAtLeast }) =>
    connectionId === undefined && (await isAtLeast(1)) && !(await isAtLeast(2)),
} satisfies Record<string, (server: Evidence) => boolean | Promise<boolean>>;

type Quirk = 'hidesLostCas' | 'servesLostCas' | 'listenersNeedWrite';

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

/** r-nacos names a connection `<node>_<ip>:<port>`; Nacos has `<millis>_<ip>_<port>`. Nothing else tells them apart. */
const R_NACOS_CONNECTION_ID = /^\d+_[^_]+:\d+$/;
const VERSION = /^\d+\.\d+(?:\.\d+)?/;
const VERSION_PATHS = ['/v1/console/server/state', '/v3/admin/core/state'];

/** Answers for one request. The version is kept no longer, because a load balancer can hide a change. */
export class ServerTraits {
  private state?: Promise<ServerState>;

  constructor(
    private readonly facts: ServerFacts,
    private readonly address: string,
    private readonly fetchText: (path: string) => Promise<string>,
  ) {}

  async has(trait: keyof typeof TRAITS): Promise<boolean> {
    const { abilities, connectionId = '' } = this.facts;
    const isRNacos = !abilities && R_NACOS_CONNECTION_ID.test(connectionId);
    const readState = (): Promise<ServerState> => (this.state ??= this.fetchState());
    const isAtLeast: Evidence['isAtLeast'] = async (major, minor = 0, patch = 0) => {
      const version = VERSION.exec(String((await readState()).version))?.[0];
      return (
        version !== undefined &&
        `${version}.0`.localeCompare(`${major}.${minor}.${patch}`, 'en', { numeric: true }) >= 0
      );
    };
    return TRAITS[trait]({ ...this.facts, isRNacos, isAtLeast, readState });
  }

  /** For what only adds a check or a hint. It asks once in a session, and a closed HTTP port means no. */
  hasQuirk(quirk: Quirk): Promise<boolean> {
    return ((this.facts.quirks ??= {})[quirk] ??= this.has(quirk).catch(() => false));
  }

  async require(trait: keyof typeof REFUSALS): Promise<void> {
    if (await this.has(trait)) return;
    if (trait === 'fuzzyWatch' || trait === 'mcp') throw lacksAbility(trait, this.address);
    throw new NacosError('NOT_SUPPORTED', REFUSALS[trait]);
  }

  private async fetchState(): Promise<ServerState> {
    for (const path of VERSION_PATHS) {
      const reply = parseObject(await this.fetchText(path));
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
export function getNamingSetupMs({ abilities, connectionId = '' }: ServerFacts): number {
  return abilities || R_NACOS_CONNECTION_ID.test(connectionId) ? 0 : 100;
}

/** With no address, it is the transport that lacks the ability. */
export function lacksAbility(ability: 'fuzzyWatch' | 'mcp', address?: string): NacosError {
  const lack = address ? `. The server at ${address} does not have it.` : ", and transport: 'grpc'.";
  return new NacosError('NOT_SUPPORTED', REFUSALS[ability] + lack);
}
