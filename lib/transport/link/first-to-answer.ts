import { closedError } from '../../common/nacos.error.js';
import type { ServerListManager } from '../server-list/server-list.manager.js';
import { addressOf, type Server } from '../server-list/server.js';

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
