import * as v from 'valibot';
import {
  FUZZY_WATCH,
  FuzzyWatchError,
  type PatternKind,
  type ScopedName,
  SyncType,
} from '../../../lib/transport/protocol/fuzzy-watch.js';
import type { Pushes } from '../../../lib/transport/protocol/messages.js';
import { textField } from '../json-fields.js';
import { badRequest } from '../rejection.js';
import type { ServerState } from '../server-state.js';
import type { ClientConnection } from './client-connection.js';
import { failure, handler, type Handler } from './handler.js';
import { isFull, PatternIndex, type WatchedPattern } from './pattern-index.js';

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
function syncPushes(kind: PatternKind, watched: WatchedPattern, request: WatchRequest): object[] {
  const { groupKeyPattern, receivedGroupKeys, initializing } = request;
  // Nacos fails inside, after it has replied.
  if (kind === 'naming' && !receivedGroupKeys) return [];
  const { keyField, added, removed } = FUZZY_WATCH[kind];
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
    syncType: initializing ? SyncType.first : SyncType.difference,
    contexts: changes.slice(index * size, (index + 1) * size),
    totalBatch,
    currentBatch: index + 1,
  }));
  const counts = kind === 'naming' ? { contexts: [], totalBatch, currentBatch: totalBatch } : {};
  const finish = { groupKeyPattern, syncType: SyncType.finish, totalBatch: 0, currentBatch: 0, ...counts };
  return initializing ? [...batches, finish] : batches;
}

export function patternHandlers({ documents, registry, settings }: ServerState): Record<string, Handler> {
  const { retentionMs, pushRetryMs } = settings.timings;
  const documentNames = (): ScopedName[] =>
    documents.keys().map(({ dataId, ...scope }) => ({ ...scope, name: dataId }));
  const indexes = {
    config: new PatternIndex('config', documentNames, retentionMs),
    naming: new PatternIndex('naming', () => registry.refs(), retentionMs),
  };

  const push = (client: ClientConnection, type: keyof Pushes, body: object): void => {
    client.push(type, body, () => client.timers.after(pushRetryMs, () => push(client, type, body)));
  };

  documents.onPresence = ({ dataId, ...scope }, exists) => {
    const { changePush, keyOf, removed } = FUZZY_WATCH.config;
    const name = { ...scope, name: dataId };
    const body = { groupKey: keyOf(name), changeType: exists ? 'CONFIG_CHANGED' : removed };
    for (const client of indexes.config.update(name, exists)) push(client, changePush, body);
  };

  registry.onPresence = (ref, exists) => {
    const { changePush, keyOf, added, removed } = FUZZY_WATCH.naming;
    const body = {
      serviceKey: keyOf(ref),
      changedType: exists ? added : removed,
      syncType: 'FUZZY_WATCH_RESOURCE_CHANGED',
    };
    for (const client of indexes.naming.update(ref, exists)) push(client, changePush, body);
  };

  const handlerOf = (kind: PatternKind): Handler =>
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

        const watched = indexes[kind].open(groupKeyPattern);
        if (!watched) return failure(FuzzyWatchError.tooManyPatterns, 'fuzzy watch pattern over limit');
        client.hold(name, () => indexes[kind].join(watched, client));
        for (const body of syncPushes(kind, watched, request)) push(client, FUZZY_WATCH[kind].syncPush, body);
        // The watch still stays active.
        if (!isFull(watched)) return {};
        return failure(FuzzyWatchError.tooManyMatches, 'fuzzy watch pattern matched count over limit');
      },
    });

  return { [FUZZY_WATCH.config.request]: handlerOf('config'), [FUZZY_WATCH.naming.request]: handlerOf('naming') };
}
