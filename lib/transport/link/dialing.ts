import type { LookupAddress } from 'node:dns';
import { isIP } from 'node:net';
import { closedError, isOutage, messageOf } from '../../common/nacos.error.js';
import type { ServerNode } from '../connection.settings.js';
import { IdleTimeout } from '../idle-timeout.js';
import type { ServerListManager } from '../server-list/server-list.manager.js';
import { addressOf, type Server } from '../server-list/server.js';
import { type DialFailure, kindOf, noAnswerWithin, socketFailure, unreachable } from '../transport.error.js';

/** The wait before the next server is tried too. A healthy server answers sooner. */
const HEAD_START_MS = 500;

/** Tries one target, and ends what it opened if the signal aborts, then or later. */
export type DialAttempt<Target, Result> = (target: Target, signal: AbortSignal) => Promise<Result>;

/** The servers in the order to try them: the healthy first, and shuffled so that clients spread over the nodes. */
export function orderServers(list: ServerListManager, rank: (server: Server) => number = () => 0): Server[] {
  const healthy = new Set(list.getHealthyServers().map(addressOf));
  return list
    .getServers()
    .map((server) => ({ server, order: 2 * rank(server) + (healthy.has(addressOf(server)) ? 0 : 1) + Math.random() }))
    .sort((a, b) => a.order - b.order)
    .map(({ server }) => server);
}

/**
 * Tries each server in turn, starting the next when one fails or is slow. The signal of every attempt but the winner
 * aborts, also if that attempt has just succeeded. When all fail, it rejects with an `AggregateError`.
 */
export function firstToAnswer<T>(
  servers: readonly Server[],
  attempt: DialAttempt<Server, T>,
  signal: AbortSignal,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const attempts: AbortController[] = [];
    const errors: unknown[] = [];
    let headStart: NodeJS.Timeout | undefined;
    let over = false;

    function finish(winner?: AbortController): void {
      over = true;
      clearTimeout(headStart);
      signal.removeEventListener('abort', giveUp);
      for (const other of attempts) if (other !== winner) other.abort();
    }

    function giveUp(): void {
      finish();
      reject(signal.aborted ? closedError() : new AggregateError(errors));
    }

    function startNext(): void {
      clearTimeout(headStart);
      if (errors.length === servers.length) return giveUp();
      const server = servers[attempts.length];
      if (!server) return;
      const controller = new AbortController();
      attempts.push(controller);
      headStart = setTimeout(startNext, HEAD_START_MS);
      attempt(server, controller.signal).then(
        (result) => {
          if (over) return;
          finish(controller);
          resolve(result);
        },
        (error: unknown) => {
          errors.push(error);
          if (!over) startNext();
        },
      );
    }

    if (signal.aborted) return giveUp();
    signal.addEventListener('abort', giveUp);
    startNext();
  });
}

/** What we have learned about one host name and port. */
interface HostState {
  hasSeveralNodes: boolean;
  preferredIp?: string;
  avoidedIp?: string;
}

/**
 * Makes a host name stand for all its addresses. Node's own fallback ends at the first address that accepts TCP, even
 * if nothing answers behind it, so we try the addresses with the real request.
 */
export class HostResolver {
  private readonly states = new Map<string, HostState>();

  /** Runs `attempt` on the addresses of the server, as `firstToAnswer` does on servers. The name is looked up anew. */
  async firstNodeToAnswer<T>(
    server: Server,
    attempt: DialAttempt<ServerNode, T>,
    { signal, timeoutMs }: { signal: AbortSignal; timeoutMs: number },
  ): Promise<T> {
    if (isIP(server.host)) return attempt(server, signal);
    const addresses = await lookUp(server, timeoutMs, signal);
    const state = this.getState(server);
    // One IPv4 and one IPv6 address, as `localhost` has, are one machine.
    state.hasSeveralNodes = addresses.length > new Set(addresses.map(({ family }) => family)).size;
    const nodes = inOrderToTry(addresses, state).map((ip) => ({ ...server, ip }));
    try {
      const tryNode = async (node: ServerNode, attemptSignal: AbortSignal): Promise<[ServerNode, T]> => [
        node,
        await attempt(node, attemptSignal),
      ];
      const [winner, result] = await firstToAnswer(nodes, tryNode, signal);
      state.preferredIp = winner.ip;
      return result;
    } catch (error) {
      throw error instanceof AggregateError ? mostUsefulError(error.errors) : error;
    }
  }

  /** Whether the server's name had more than one node at its last lookup. */
  hasSeveralNodes(server: Server): boolean {
    return this.states.get(addressOf(server))?.hasSeveralNodes ?? false;
  }

  /** Puts this node after the others of its name. */
  avoid(node: ServerNode): void {
    if (node.ip) Object.assign(this.getState(node), { avoidedIp: node.ip, preferredIp: undefined });
  }

  private getState(server: Server): HostState {
    const state = this.states.get(addressOf(server)) ?? { hasSeveralNodes: false };
    this.states.set(addressOf(server), state);
    return state;
  }
}

function lookUp(server: Server, timeoutMs: number, signal: AbortSignal): Promise<LookupAddress[]> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) return reject(closedError());
    const stop = (): void => {
      timeout.stop();
      signal.removeEventListener('abort', onAbort);
    };
    const fail = (failure: DialFailure): void => {
      stop();
      reject(unreachable(addressOf(server), failure));
    };
    const onAbort = (): void => fail({ why: 'the request was cancelled' });
    const timeout = new IdleTimeout(timeoutMs, () =>
      fail({ why: `DNS gave ${noAnswerWithin(timeoutMs).why}`, kind: 'unknown-host' }),
    );
    signal.addEventListener('abort', onAbort);
    // Loaded here, so that an app which is given an IP address starts without it.
    process.getBuiltinModule('node:dns').lookup(server.host, { all: true }, (error, addresses) => {
      if (error) return fail(socketFailure(error));
      stop();
      resolve([...new Map(addresses.map((each) => [each.address, each])).values()]);
    });
  });
}

/** Shuffled, so that clients spread over the nodes. IPv4 and IPv6 take turns, in case one of them has no route. */
function inOrderToTry(addresses: readonly LookupAddress[], { preferredIp, avoidedIp }: HostState): string[] {
  const rank = (address: string, turn: number): number => {
    if (address === preferredIp) return -1;
    return address === avoidedIp ? addresses.length : turn;
  };
  const families = [...new Set(addresses.map(({ family }) => family))];
  const ranked = families.flatMap((family) =>
    addresses
      .filter((each) => each.family === family)
      .map(({ address }) => ({ address, random: Math.random() }))
      .sort((a, b) => a.random - b.random)
      .map(({ address }, turn) => ({ address, rank: rank(address, turn) })),
  );
  return ranked.sort((a, b) => a.rank - b.rank).map(({ address }) => address);
}

/** Prefers a rejection. A closed port comes last, because a server on `localhost` often has only IPv4 or only IPv6. */
function mostUsefulError(errors: unknown[]): unknown {
  const rank = (error: unknown): number => (!isOutage(error) ? 0 : kindOf(error) === 'nothing-listens' ? 2 : 1);
  return errors.toSorted((a, b) => rank(a) - rank(b) || messageOf(a).localeCompare(messageOf(b)))[0];
}
