import { documentId, md5Of } from '../../../lib/transport/protocol/document.js';
import type { DocumentBody } from '../../memory/document-type.js';
import { toDocumentKey } from '../../memory/documents.js';
import type { HistoryEntry } from '../../memory/history.js';
import { authorizeDocument } from '../http/exchange.js';
import type { ServerState } from '../server-state.js';
import { listClients } from './document-clients.js';
import { listDocuments } from './document-list.js';
import { computeStamp, findRevision } from './document-writes.js';
import { checkAs } from './refusals.js';
import type { DocumentEntry, DocumentView, RevisionEntry, RevisionView, VersionView } from './views.js';
import { type ConsoleRoutes, readNamespace } from './visitor.js';

const VALID_KEY = toDocumentKey({ dataId: 'a', group: 'a' });

/** The page asks every second, so each revision is hashed only once. */
const entries = new WeakMap<HistoryEntry, RevisionEntry>();

/** Loaded on first use, since most servers never show the editor. */
let syntaxCheck: Promise<typeof import('./syntax-check.js')> | undefined;

function toEntry(revision: HistoryEntry): RevisionEntry {
  const { id, at, author, action, before, after } = revision;
  if (!entries.has(revision)) {
    entries.set(revision, {
      id,
      at,
      author,
      action,
      md5s: [before, after].flatMap((body) => (body ? md5Of(body.content) : [])),
    });
  }
  return entries.get(revision)!;
}

/** Leaves the data key out. */
function toVersionView(body: DocumentBody | undefined): VersionView | undefined {
  return body && { content: body.content, type: body.type, description: body.description };
}

export function documentRoutes(state: ServerState): ConsoleRoutes {
  const { documents } = state;

  return {
    'GET documents': (request, visitor): DocumentEntry[] => {
      const namespace = readNamespace(request);
      return listDocuments(state, {
        search: request.optional('search'),
        withDeleted: request.flag('withDeleted', false),
        isVisible: (key) => visitor.sees(key, namespace),
      });
    },

    'GET document': (request, visitor): DocumentView => {
      const key = authorizeDocument(state, request, 'r');
      const current = documents.get(key);
      return {
        stamp: computeStamp(documents, key),
        current: toVersionView(current),
        badFile: state.folderProblems.files.get(documentId(key))?.path,
        isEncrypted: current?.encryptedDataKey !== undefined,
        mayWrite: visitor.may('w', key),
        history: documents.history.list(key).map(toEntry),
        variants: documents.gray.list(key).map(({ name, rule, body, startedFrom }) => ({
          name,
          ...rule,
          md5: body.md5,
          at: body.lastModified,
          content: body.content,
          startedFrom: startedFrom === (current?.content ?? '') ? undefined : startedFrom,
        })),
        clients: listClients(state, key),
      };
    },

    'GET revision': (request): RevisionView => {
      const { before, after } = findRevision(documents, authorizeDocument(state, request, 'r'), request);
      return { before: toVersionView(before), after: toVersionView(after) };
    },

    'POST check-name': (request) => {
      // One name at a time, so that the page can say which is wrong.
      const [dataId = '', group = ''] = [request.raw('dataId'), request.raw('group')];
      checkAs('badDataId', () => state.checkDocument({ ...VALID_KEY, dataId }));
      checkAs('badGroup', () => state.checkDocument({ ...VALID_KEY, group }));
      checkAs('badNamespace', () => state.checkDocument({ ...VALID_KEY, namespace: readNamespace(request) }));
      return authorizeDocument(state, request, 'w');
    },

    'POST syntax': async (request) => {
      const key = authorizeDocument(state, request, 'r');
      const { checkSyntax } = await (syntaxCheck ??= import('./syntax-check.js'));
      const neighbours = [...documents.listenedKeys(), ...documents.keys()]
        .filter(({ namespace, group }) => namespace === key.namespace && group === key.group)
        .map(({ dataId }) => dataId);
      return checkSyntax(key.dataId, request.optional('type'), request.raw('content') ?? '', neighbours);
    },
  };
}
