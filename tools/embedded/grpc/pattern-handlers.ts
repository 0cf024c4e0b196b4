import * as v from 'valibot';
import {
  END_OF_FIRST_LIST,
  FUZZY_WATCH,
  FuzzyWatchError,
  type PatternKind,
} from '../../../lib/transport/protocol/fuzzy-watch.js';
import { isFull, type IndexedPattern } from '../../memory/pattern-index.js';
import { badRequest } from '../../memory/refusal.js';
import type { ServerState } from '../server-state.js';
import { textField } from '../wire.js';
import { failure, handler, type RequestHandler } from './handler.js';

const KEYS_PER_PUSH = { config: 20, naming: 10 };

const schema = v.object({
  namespace: textField,
  groupKeyPattern: textField,
  watchType: textField,
  receivedGroupKeys: v.nullish(v.array(v.string())),
  initializing: v.nullish(v.boolean(), false),
});

type WatchRequest = v.InferOutput<typeof schema>;

/** The pushes that turn the keys that a client holds into those that match. */
function syncPushes(kind: PatternKind, watched: IndexedPattern, request: WatchRequest): object[] {
  const { groupKeyPattern, receivedGroupKeys, initializing } = request;
  // Nacos fails inside, after it has replied.
  if (kind === 'naming' && !receivedGroupKeys) return [];
  const { added, removed } = FUZZY_WATCH[kind];
  const keyField = kind === 'config' ? 'groupKey' : 'serviceKey';
  const held = new Set(receivedGroupKeys);
  // If the pattern is at its limit, a name that it lacks may still exist.
  const gone = isFull(watched) ? [] : [...held].filter((key) => !watched.keys.has(key));
  const changes = [
    ...[...watched.keys].filter((key) => !held.has(key)).map((key) => ({ [keyField]: key, changedType: added })),
    ...gone.map((key) => ({ [keyField]: key, changedType: removed })),
  ];
  const size = KEYS_PER_PUSH[kind];
  const totalBatch = Math.ceil(changes.length / size);
  const batches = Array.from({ length: totalBatch }, (_, index) => ({
    groupKeyPattern,
    syncType: initializing ? 'FUZZY_WATCH_INIT_NOTIFY' : 'FUZZY_WATCH_DIFF_SYNC_NOTIFY',
    contexts: changes.slice(index * size, (index + 1) * size),
    totalBatch,
    currentBatch: index + 1,
  }));
  const counts = kind === 'naming' ? { contexts: [], totalBatch, currentBatch: totalBatch } : {};
  const finish = { groupKeyPattern, syncType: END_OF_FIRST_LIST, totalBatch: 0, currentBatch: 0, ...counts };
  return initializing ? [...batches, finish] : batches;
}

export function patternHandlers({ patterns }: ServerState): Record<string, RequestHandler> {
  const createHandler = (kind: PatternKind): RequestHandler =>
    handler({
      schema,
      // For config, Nacos does not look at the pattern, and checks the permission for the default namespace.
      access: ({ namespace }) => ({ action: 'r', namespace: kind === 'naming' ? namespace : undefined }),
      params: () => [],
      handle(request, client) {
        const { groupKeyPattern, watchType } = request;
        const name = `pattern ${kind} ${groupKeyPattern}`;
        if (watchType === 'CANCEL_WATCH') client.release(name);
        else if (watchType !== 'WATCH' && kind === 'naming') throw badRequest(`Unsupported request type ${watchType}`);
        if (watchType !== 'WATCH') return {};

        const watched = patterns[kind].open(groupKeyPattern);
        if (!watched) return failure(FuzzyWatchError.tooManyPatterns, 'fuzzy watch pattern over limit');
        client.hold(name, () => patterns[kind].join(watched, client));
        for (const body of syncPushes(kind, watched, request))
          client.pushUntilAcknowledged(FUZZY_WATCH[kind].syncPush, body);
        // The watch still stays active.
        if (!isFull(watched)) return {};
        return failure(FuzzyWatchError.tooManyMatches, 'fuzzy watch pattern matched count over limit');
      },
    });

  return {
    [FUZZY_WATCH.config.request]: createHandler('config'),
    [FUZZY_WATCH.naming.request]: createHandler('naming'),
  };
}
