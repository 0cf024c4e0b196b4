import type { LookupAddress } from 'node:dns';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import { getOrCreate } from '../../common/get-or-create.js';
import { closedError, isOutage, messageOf } from '../../common/nacos.error.js';
import { onAbort, withTimeout } from '../../common/waiting.js';
import type { ServerNode } from '../connection.settings.js';
import { waitForAnswer } from '../idle-timeout.js';
import type { ServerListManager } from '../server-list/server-list.manager.js';
import { addressOf, type Server } from '../server-list/server.js';
import { type DialFailure, kindOf, noAnswerWithin, socketFailure, unreachable } from '../transport.error.js';

/** The wait before the next server is tried too. A healthy server answers sooner. */
const HEAD_START_MS = 500;

/** Tries one target, and ends what it opened if the signal aborts, then or later. */
type DialAttempt<Target, Result> = (target: Target, signal: AbortSignal) => Promise<Result>;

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
export async function firstToAnswer<Target, T>(
  targets: readonly Target[],
  attempt: DialAttempt<Target, T>,
  signal: AbortSignal,
): Promise<{ target: Target; result: T }> {
  const others = new Set<AbortController>();
  const abortOthers = (): void => others.forEach((controller) => controller.abort());
  const stopListening = onAbort(signal, abortOthers);
  const answers: Promise<{ target: Target; result: T; controller: AbortController }>[] = [];
  try {
    for (const target of targets) {
      signal.throwIfAborted();
      const controller = new AbortController();
      others.add(controller);
      const answer = attempt(target, controller.signal).then((result) => ({ target, result, controller }));
      answers.push(answer);
      const winnerUnlessThisFails = Promise.race([Promise.any(answers), answer]).catch(() => undefined);
      if (await withTimeout(winnerUnlessThisFails, HEAD_START_MS, () => undefined)) break;
    }
    const winner = await Promise.any(answers);
    others.delete(winner.controller);
    return winner;
  } catch (error) {
    throw signal.aborted ? closedError() : error;
  } finally {
    stopListening();
    abortOthers();
  }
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
    signal: AbortSignal,
    timeoutMs: number,
  ): Promise<T> {
    if (isIP(server.host)) return attempt(server, signal);
    const addresses = await lookUp(server, timeoutMs, signal);
    const state = this.getState(server);
    // One IPv4 and one IPv6 address, as `localhost` has, are one machine.
    state.hasSeveralNodes = addresses.length > new Set(addresses.map(({ family }) => family)).size;
    const nodes = inOrderToTry(addresses, state).map((ip) => ({ ...server, ip }));
    const { target, result } = await firstToAnswer(nodes, attempt, signal).catch((error: unknown) => {
      throw error instanceof AggregateError ? mostUsefulError(error.errors) : error;
    });
    state.preferredIp = target.ip;
    return result;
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
    return getOrCreate(this.states, addressOf(server), () => ({ hasSeveralNodes: false }));
  }
}

async function lookUp(server: Server, timeoutMs: number, signal: AbortSignal): Promise<LookupAddress[]> {
  // Loaded here, so that an app which is given an IP address starts without it.
  const lookup = promisify(process.getBuiltinModule('node:dns').lookup);
  const addresses = await waitForAnswer(lookup(server.host, { all: true }), timeoutMs, signal).catch((error) => {
    throw unreachable(addressOf(server), socketFailure(error));
  });
  if (addresses) return [...new Map(addresses.map((each) => [each.address, each])).values()];
  const silence: DialFailure = { why: `DNS gave ${noAnswerWithin(timeoutMs).why}`, kind: 'unknown-host' };
  throw signal.aborted ? closedError() : unreachable(addressOf(server), silence);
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
