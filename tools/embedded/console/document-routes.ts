import { ABSENT_MD5, md5Of, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { checkGrayRule } from '../../../lib/transport/protocol/gray-rule.js';
import { toGrayName } from '../../../lib/transport/protocol/gray.js';
import type { DocumentBody } from '../../memory/document-type.js';
import { CasRefusal, type Documents } from '../../memory/documents.js';
import type { StoredVariant } from '../../memory/gray-releases.js';
import type { HistoryEntry } from '../../memory/history.js';
import { Refusal } from '../../memory/refusal.js';
import { authorizeDocument, type RouteRequest } from '../http/exchange.js';
import type { ServerState } from '../server-state.js';
import { listDocuments } from './document-list.js';
import type { DocumentEntry, DocumentView, ListenerView, RevisionEntry, RevisionView, VersionView } from './views.js';
import { type ConsoleRoutes, readNamespace, type Visitor } from './visitor.js';

/** No text has this MD5, so a compare-and-set with it can only create. */
const CREATE_ONLY = 'absent';

/** The page asks every second, so each revision is hashed only once. */
const entries = new WeakMap<HistoryEntry, RevisionEntry>();

/** Loaded on first use, since most servers never show the editor. */
let syntaxCheck: Promise<typeof import('./syntax-check.js')> | undefined;

function toEntry(revision: HistoryEntry): RevisionEntry {
  const { id, at, author, action, after } = revision;
  if (!entries.has(revision)) {
    entries.set(revision, { id, at, author, action, md5: after ? md5Of(after.content) : ABSENT_MD5 });
  }
  return entries.get(revision)!;
}

/** Leaves the data key out. */
function toVersionView(body: DocumentBody | undefined): VersionView | undefined {
  return body && { content: body.content, type: body.type, description: body.description };
}

function toListenerViews(documents: Documents, key: DocumentKey): ListenerView[] {
  return documents.listListeners(key).map(({ identity, ...listener }) => ({
    ...listener,
    variant: documents.servedTo(key, identity)?.variant,
    isCurrent: listener.md5 === documents.servedMd5(key, identity),
  }));
}

export function documentRoutes(state: ServerState): ConsoleRoutes {
  const { documents } = state;

  const findRevision = (key: DocumentKey, request: RouteRequest): HistoryEntry => {
    const revision = documents.history.get(key, request.number('revision'));
    if (!revision) throw new Refusal(404, 'This version is no longer in the history.');
    return revision;
  };

  /** Fails if the variant is no longer the one that the page showed. */
  const findVariant = (key: DocumentKey, request: RouteRequest): StoredVariant => {
    const variant = documents.gray.list(key).find(({ name }) => name === request.raw('variant'));
    if (!variant || variant.body.md5 !== request.optional('variantMd5')) throw new CasRefusal();
    return variant;
  };

  /** A write route. It fails if the document is no longer the one that the page showed. */
  const writing =
    (
      write: (key: DocumentKey, request: RouteRequest, visitor: Visitor) => void | Promise<void>,
    ): ConsoleRoutes[string] =>
    async (request, visitor) => {
      const key = authorizeDocument(state, request, 'w');
      if ((request.optional('md5') ?? ABSENT_MD5) !== documents.servedMd5(key)) throw new CasRefusal();
      await write(key, request, visitor);
      return {};
    };

  /** The store compares again: a folder may hold a saved file that is not served yet. */
  const replace = (key: DocumentKey, body: DocumentBody, { author }: Visitor): Promise<void> =>
    documents.publish(
      key,
      { ...body, desc: body.description, casMd5: documents.servedMd5(key) || CREATE_ONLY },
      author,
    );

  const editedBody = (key: DocumentKey, request: RouteRequest): DocumentBody => {
    if (documents.get(key)?.encryptedDataKey) throw new Refusal(400, 'The console cannot encrypt a document.');
    return {
      content: request.raw('content') ?? '',
      type: request.required('type'),
      description: request.raw('description'),
    };
  };

  return {
    'GET documents': (request, visitor): DocumentEntry[] => {
      const namespace = readNamespace(request);
      return listDocuments(documents, {
        search: request.optional('search'),
        withDeleted: request.flag('withDeleted', false),
        isVisible: (key) => key.namespace === namespace && visitor.may('r', key),
      });
    },

    'GET document': (request, visitor): DocumentView => {
      const key = authorizeDocument(state, request, 'r');
      return {
        current: toVersionView(documents.get(key)),
        md5: documents.servedMd5(key),
        isEncrypted: documents.get(key)?.encryptedDataKey !== undefined,
        mayWrite: visitor.may('w', key),
        history: documents.history.list(key).map(toEntry),
        variants: documents.gray.list(key).map(({ name, rule, body }) => ({
          name,
          ...rule,
          md5: body.md5,
          at: body.lastModified,
          content: body.content,
        })),
        listeners: toListenerViews(documents, key),
      };
    },

    'GET revision': (request): RevisionView => {
      const { before, after } = findRevision(authorizeDocument(state, request, 'r'), request);
      return { before: toVersionView(before), after: toVersionView(after) };
    },

    'POST check-name': (request) => authorizeDocument(state, request, 'w'),

    'POST syntax': async (request) => {
      const { dataId } = authorizeDocument(state, request, 'r');
      const { checkSyntax } = await (syntaxCheck ??= import('./syntax-check.js'));
      return checkSyntax(dataId, request.optional('type'), request.raw('content') ?? '');
    },

    'POST publish': writing((key, request, visitor) => replace(key, editedBody(key, request), visitor)),

    'POST delete': writing((key, _, { author }) => documents.remove(key, author)),

    'POST rollback': writing((key, request, visitor) => {
      const { before, after } = findRevision(key, request);
      // A deletion has no text of its own, so its entry restores what it deleted.
      return replace(key, (after ?? before)!, visitor);
    }),

    'POST start-gray': writing((key, request) => {
      const { tag, betaIps } = checkGrayRule({ betaIps: request.raw('betaIps'), tag: request.raw('tag')?.trim() });
      return documents.publish(key, { ...editedBody(key, request), tag, betaIps: betaIps?.join() });
    }),

    'POST promote-gray': writing(async (key, request, visitor) => {
      const { name, body } = findVariant(key, request);
      const { type, description } = documents.get(key) ?? body;
      // The base first, so that the variant's clients never go back to the old text.
      await replace(
        key,
        { content: body.content, encryptedDataKey: body.encryptedDataKey, type, description },
        visitor,
      );
      documents.gray.stop(key, toGrayName(name));
    }),

    'POST stop-gray': writing((key, request) => documents.gray.stop(key, toGrayName(findVariant(key, request).name))),
  };
}
