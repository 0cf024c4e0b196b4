import * as v from 'valibot';
import type { ClientParts } from '../../client/client-parts.js';
import { parseObject } from '../../common/json.js';
import { quote } from '../../common/log.js';
import { DEFAULT_NAMESPACE, isNamespaceId, normalizeNamespace } from '../../protocol/names.js';
import { baseUrlOf, CLIENT_VERSION } from '../../transport/connection.settings.js';
import { authorizationOf } from '../../transport/open-api/open-api.js';
import { fail, type Finding, listOf, ok, warn } from './finding.js';

interface Namespace {
  readonly id: string;
  readonly name: string;
}

/** Nacos 1.x, 2.x and r-nacos have the first. 3.x has the second, for administrators only. */
const LIST_PATHS = ['/v1/console/namespaces', '/v3/admin/core/namespace/list'];
const MAX_NODES_ASKED = 3;

const listSchema = v.object({
  data: v.pipe(
    v.array(v.object({ namespace: v.nullish(v.string()), namespaceShowName: v.nullish(v.string()) })),
    v.minLength(1),
  ),
});

/** `hasDocuments`: the app's documents are there. Nacos stores those under any id, listed or not. */
export async function checkNamespace(
  client: ClientParts,
  typed: string,
  hasDocuments: boolean,
  token?: string,
): Promise<Finding> {
  if (typed === DEFAULT_NAMESPACE) return ok('namespace', DEFAULT_NAMESPACE);
  const all = await listNamespaces(client, token);
  const listed = all?.find(({ id }) => id === typed);
  if (listed) return ok('namespace', listed.name === typed ? typed : `${typed}, shown as ${quote(listed.name)}`);

  const lookItUp = "Copy the id from the Nacos console's Namespaces page into namespace (NACOS_NAMESPACE).";
  if (!all) {
    if (!isNamespaceId(typed)) {
      return fail(
        'namespace',
        `The namespace ${quote(typed)} must be a namespace's id, not its display name.`,
        lookItUp,
      );
    }
    if (hasDocuments) return ok('namespace', `${typed} has the app's documents`);
    const message = `The server does not list its namespaces to this account, so ${typed} may be a display name.`;
    return warn('namespace', message, lookItUp);
  }
  const verdict = hasDocuments ? warn : fail;
  const isLike = (text: string): boolean => text.toLowerCase() === typed.toLowerCase();
  const meant = all.filter(({ name }) => isLike(name));
  if (meant.length > 0 && !meant.some(({ id }) => isLike(id))) {
    const cure = `Set namespace (NACOS_NAMESPACE) to ${meant.map(({ id }) => quote(id)).join(' or ')}.`;
    return verdict('namespace', `${quote(typed)} is the display name of a namespace, not its id.`, cure);
  }
  const known = all.map(({ id, name }) => (id === name ? quote(id) : `${quote(id)} (shown as ${quote(name)})`));
  const cure = `Create it, or set namespace (NACOS_NAMESPACE) to one of ${listOf(known)}.`;
  return verdict('namespace', `The server has no namespace with the id ${quote(typed)}.`, cure);
}

async function listNamespaces(
  { http, servers, settings }: ClientParts,
  token?: string,
): Promise<Namespace[] | undefined> {
  const { connection } = settings;
  const headers = { 'User-Agent': CLIENT_VERSION, Authorization: token && authorizationOf(token) };
  for (const server of [...new Set([...servers.getHealthyServers(), ...servers.getServers()])].slice(
    0,
    MAX_NODES_ASKED,
  )) {
    for (const path of LIST_PATHS) {
      const url = baseUrlOf(server, connection) + path;
      const reply = await http
        .send({ method: 'GET', url, headers, timeoutMs: connection.requestTimeoutMs })
        .catch(() => undefined);
      const list = v.safeParse(listSchema, reply?.status === 200 && parseObject(reply.text));
      if (!list.success) continue;
      return list.output.data.map(({ namespace, namespaceShowName }) => {
        const id = normalizeNamespace(namespace);
        return { id, name: namespaceShowName ?? id };
      });
    }
  }
  return undefined;
}
