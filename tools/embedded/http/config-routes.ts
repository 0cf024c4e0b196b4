import type { WireConfigKey } from '../grpc/config-handlers.js';
import { checkParams } from '../../memory/checks.js';
import { toDocumentKey } from '../../memory/documents.js';
import { badRequest } from '../../memory/refusal.js';
import type { ServerState } from '../server-state.js';
import { Timers } from '../timers.js';
import { encodeTag } from '../wire.js';
import { searchDocuments, showBeta, showDocument } from './admin-routes.js';
import { authorizeDocument, type RouteReply, type RouteRequest, type Routes } from './exchange.js';
import { decodeFormText } from './form.js';

const DONE = { body: 'true', headers: { 'Content-Type': 'application/json' } };
const FIELD_END = '\u0002';
const ENTRY_END = '\u0001';
const MAX_POLLED_KEYS = 10_000;
/** Nacos answers this much before the client's timeout. */
const POLL_MARGIN_MS = 500;

interface PolledKey extends WireConfigKey {
  md5: string;
}

function parsePoll(text: string): PolledKey[] {
  // Nacos decodes the value a second time. What follows the last terminator is dropped.
  const entries = decodeFormText(Buffer.from(text))
    .split(ENTRY_END, MAX_POLLED_KEYS + 2)
    .slice(0, -1);
  if (entries.length > MAX_POLLED_KEYS) throw badRequest('invalid protocol, too much listener');
  return entries.map((entry) => {
    const [dataId = '', group = '', md5, tenant, ...rest] = entry.split(FIELD_END, 5);
    if (md5 === undefined || rest.length > 0) throw badRequest('invalid probeModify');
    return { dataId, group, md5, tenant };
  });
}

function pollReply(changed: readonly WireConfigKey[]): RouteReply {
  const entries = changed.map(({ dataId, group, tenant }) => [dataId, group, tenant].filter(Boolean).join(FIELD_END));
  const text = entries.map((entry) => entry + ENTRY_END).join('');
  return { body: text && `${encodeURIComponent(text)}\n`, headers: { 'Cache-Control': 'no-cache,no-store' } };
}

export function configRoutes(state: ServerState): Routes {
  const { accounts, documents, settings } = state;

  const hold = (request: RouteRequest, keys: PolledKey[], holdMs: number): Promise<RouteReply> =>
    new Promise((resolve) => {
      const timers = new Timers();
      const stops = keys.map((key) =>
        documents.listen(
          toDocumentKey(key),
          () => resolve(pollReply([key])),
          () => ({ ...request.client, identity: request.identity, md5: key.md5 }),
        ),
      );
      timers.after(holdMs, () => resolve(pollReply([])));
      request.onEnd(() => {
        timers.close();
        for (const stop of stops) stop();
      });
    });

  return {
    'GET /v1/cs/configs': (request) => {
      if (request.optional('search')) return searchDocuments(state, request);
      if (request.optional('show') === 'all') return showDocument(state, request);
      if (request.optional('beta') === 'true') {
        return { body: { code: 200, message: 'query beta ok', data: showBeta(state, request) } };
      }
      const key = authorizeDocument(state, request, 'r');
      const document = documents.query(key, request.identity, request.optional('tag'));
      if (!document) return { status: 404, body: 'config data not exist\n' };
      const { content, md5, type, lastModified, encryptedDataKey, variant } = document;
      const servedTag = encodeTag(document);
      const headers = {
        'Content-MD5': md5,
        'Config-Type': type,
        'Cache-Control': 'no-cache,no-store',
        'Last-Modified': new Date(lastModified).toUTCString(),
        'Encrypted-Data-Key': encryptedDataKey ?? '',
        ...(variant === 'beta' && { isBeta: 'true' }),
        ...(servedTag && { tag: servedTag }),
      };
      return { body: content, headers };
    },

    'POST /v1/cs/configs': async (request) => {
      await documents.publish(
        authorizeDocument(state, request, 'w'),
        {
          content: request.raw('content') ?? '',
          type: request.optional('type'),
          encryptedDataKey: request.optional('encryptedDataKey'),
          desc: request.raw('desc'),
          config_tags: request.raw('config_tags') ?? request.raw('configTags'),
          appName: request.raw('appName'),
          tag: request.optional('tag'),
          casMd5: request.header('casmd5'),
          betaIps: request.header('betaips'),
        },
        { username: request.optional('src_user'), ip: request.client.ip },
      );
      return DONE;
    },

    'DELETE /v1/cs/configs': async (request) => {
      const key = authorizeDocument(state, request, 'w');
      const isBeta = request.optional('beta') === 'true';
      const grayName = isBeta ? 'beta' : request.optional('tag');
      if (grayName) documents.gray.stop(key, grayName);
      else await documents.remove(key, { ip: request.client.ip });
      return isBeta ? { body: { code: 200, message: 'stop beta ok', data: true } } : DONE;
    },

    'POST /v1/cs/configs/listener': (request) => {
      // Nacos checks the parameters, not the entries.
      const scope = { namespace: request.optional('tenant'), group: request.optional('group') };
      accounts.authorize(request.credentials, { action: 'r', ...scope });
      const text = request.raw('Listening-Configs');
      if (!text?.trim()) throw badRequest('invalid probeModify');
      const keys = parsePoll(text);
      for (const key of keys) checkParams({ ...key, namespace: key.tenant }, settings);
      const { identity } = request;
      const changed = keys.filter((key) => key.md5 !== documents.servedMd5(toDocumentKey(key), identity));
      const timeoutMs = Number(request.header('long-pulling-timeout'));
      const isHeld = !Number.isNaN(timeoutMs) && request.header('long-pulling-timeout-no-hangup') !== 'true';
      if (changed.length > 0 || !isHeld) return pollReply(changed);
      return hold(request, keys, Math.max(settings.timings.longPollMinMs, timeoutMs - POLL_MARGIN_MS));
    },
  };
}
