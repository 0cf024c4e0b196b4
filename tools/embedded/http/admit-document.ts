import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import type { Access } from '../accounts.js';
import { checkKey, documentKeyOf } from '../documents.js';
import { checkParams } from '../param-check.js';
import type { ServerState } from '../server-state.js';
import type { HttpRequest } from './exchange.js';

/** The document that a request names, once its permission and its names are checked. */
export function admitDocument(state: ServerState, request: HttpRequest, action: Access['action']): DocumentKey {
  const [dataId = '', group = '', tenant] = ['dataId', 'group', 'tenant'].map((name) => request.raw(name));
  const key = documentKeyOf({ dataId, group, tenant });
  state.accounts.authorize(request.credentials, { action, ...key });
  checkParams(key, state.settings);
  checkKey(key);
  return key;
}
