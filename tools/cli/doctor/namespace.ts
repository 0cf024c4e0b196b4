import { quote } from '../../../lib/common/log.js';
import type { NamespaceSummary } from '../../../lib/transport/protocol/admin.js';
import { DEFAULT_NAMESPACE } from '../../../lib/transport/protocol/names.js';
import { isNamespaceId } from '../../memory/checks.js';
import type { Transport } from '../../../lib/transport/transport.js';
import { fail, type Finding, listOf, ok, warn } from './finding.js';

/** `hasDocuments`: the app's documents are there. Nacos stores those under any id, listed or not. */
export async function checkNamespace(transport: Transport, typed: string, hasDocuments: boolean): Promise<Finding> {
  if (typed === DEFAULT_NAMESPACE) return ok('namespace', DEFAULT_NAMESPACE);
  const all = await listNamespaces(transport);
  const listed = all?.find(({ id }) => id === typed);
  if (listed) return ok('namespace', listed.name === typed ? typed : `${typed}, shown as ${quote(listed.name)}`);

  const whereToFindIt = "Copy the id from the Nacos console's Namespaces page into namespace (NACOS_NAMESPACE).";
  if (!all) {
    if (!isNamespaceId(typed)) {
      return fail(
        'namespace',
        `The namespace ${quote(typed)} must be a namespace's id, not its display name.`,
        whereToFindIt,
      );
    }
    if (hasDocuments) return ok('namespace', `${typed} has the app's documents`);
    const message = `The server does not list its namespaces to this account, so ${typed} may be a display name.`;
    return warn('namespace', message, whereToFindIt);
  }
  const report = hasDocuments ? warn : fail;
  const isLike = (text: string): boolean => text.toLowerCase() === typed.toLowerCase();
  const meant = all.filter(({ name }) => isLike(name));
  if (meant.length > 0 && !meant.some(({ id }) => isLike(id))) {
    const cure = `Set namespace (NACOS_NAMESPACE) to ${meant.map(({ id }) => quote(id)).join(' or ')}.`;
    return report('namespace', `${quote(typed)} is the display name of a namespace, not its id.`, cure);
  }
  const known = all.map(({ id, name }) => (id === name ? quote(id) : `${quote(id)} (shown as ${quote(name)})`));
  const cure = `Create it, or set namespace (NACOS_NAMESPACE) to one of ${listOf(known)}.`;
  return report('namespace', `The server has no namespace with the id ${quote(typed)}.`, cure);
}

/** `undefined` if the server does not give the list. Nacos 3 gives it to administrators only. */
async function listNamespaces(transport: Transport): Promise<NamespaceSummary[] | undefined> {
  return transport.admin?.config.listNamespaces().catch(() => undefined);
}
