import { BoundedMap } from '../../../lib/common/bounded-map.js';
import { documentId, type DocumentKey, md5Of } from '../../../lib/transport/protocol/document.js';
import { checkGrayRule } from '../../../lib/transport/protocol/gray-rule.js';
import { toGrayName, variantOf } from '../../../lib/transport/protocol/gray.js';
import { WireError } from '../../../lib/transport/protocol/messages.js';
import { type DocumentBody, knownType } from '../../memory/document-type.js';
import { CasRefusal, type Documents, MAX_CONTENT_LENGTH, type WriteGuard } from '../../memory/documents.js';
import { MAX_VARIANTS, type StoredVariant } from '../../memory/gray-releases.js';
import type { Author, HistoryEntry } from '../../memory/history.js';
import { badRequest } from '../../memory/refusal.js';
import { authorizeDocument, type RouteRequest } from '../http/exchange.js';
import type { ServerState } from '../server-state.js';
import { checkAs, ConsoleRefusal } from './refusals.js';
import type { WriteView } from './views.js';
import type { ConsoleRoutes } from './visitor.js';

const MAX_REMEMBERED_WRITES = 1000;

interface Write {
  readonly key: DocumentKey;
  readonly request: RouteRequest;
  readonly author: Author;
  readonly guard: WriteGuard;
}

/** A hash of all that a dialog can show of a document, and that a write can destroy. */
export function computeStamp(documents: Documents, key: DocumentKey): string {
  const { md5, type, description, encryptedDataKey } = documents.get(key) ?? {};
  const variants = documents.gray.list(key).map(({ rule, body }) => [rule, body.md5]);
  return md5Of(JSON.stringify([md5, type, description, encryptedDataKey, variants]));
}

export function findRevision(documents: Documents, key: DocumentKey, request: RouteRequest): HistoryEntry {
  const revision = documents.history.get(key, request.number('revision'));
  if (!revision) throw new ConsoleRefusal(404, 'revisionGone');
  return revision;
}

/** Each write is refused unless the document is still the one that its dialog showed. */
export function documentWrites(state: ServerState): ConsoleRoutes {
  const { documents } = state;
  /** A page that got no reply sends the write again, under the same id. It must then hear what became of the first. */
  const outcomes = new BoundedMap<string, Promise<WriteView>>(MAX_REMEMBERED_WRITES);

  const stop = (key: DocumentKey, variants: readonly StoredVariant[]): void => {
    // A variant that was published while the file was being written has not been shown.
    const shown = variants.filter((variant) => documents.gray.get(key, variant.name) === variant);
    for (const { name } of shown) documents.gray.stop(key, toGrayName(name));
  };

  const writing =
    (apply: (write: Write) => void | Promise<void>): ConsoleRoutes[string] =>
    (request, { author }) => {
      const key = authorizeDocument(state, request, 'w');
      const guard = (): void => {
        if (request.optional('stamp') !== computeStamp(documents, key)) throw new CasRefusal();
      };
      const run = async (): Promise<WriteView> => {
        guard();
        const variants = documents.gray.list(key);
        await apply({ key, request, author, guard });
        // After the base, so that their clients never go back to the old text.
        if (request.flag('stopsGray', false)) stop(key, variants);
        return { stamp: computeStamp(documents, key) };
      };
      const id = md5Of(JSON.stringify([author.username, documentId(key), request.required('writeId')]));
      const outcome = outcomes.get(id) ?? run();
      outcomes.set(id, outcome);
      outcome.catch(() => outcomes.delete(id));
      return outcome;
    };

  const replace = ({ key, author, guard }: Write, body: DocumentBody): Promise<void> =>
    documents.publish(key, { ...body, desc: body.description }, author, guard);

  const findVariant = ({ key, request }: Write): StoredVariant => {
    const variant = documents.gray.list(key).find(({ name }) => name === request.raw('variant'));
    if (!variant) throw new CasRefusal();
    return variant;
  };

  const readEdit = ({ key, request }: Write): DocumentBody => {
    if (documents.get(key)?.encryptedDataKey) throw badRequest('The console cannot encrypt a document.');
    const content = request.raw('content') ?? '';
    const size = documents.storage ? Buffer.byteLength(content) : content.length;
    if (size > MAX_CONTENT_LENGTH) throw new ConsoleRefusal(WireError.badRequest, 'tooLarge');
    return { content, type: knownType(request.optional('type')), description: request.raw('description') };
  };

  return {
    'POST publish': writing((write) => replace(write, readEdit(write))),

    'POST delete': writing(({ key, author, guard }) => documents.remove(key, author, guard)),

    'POST rollback': writing((write) => {
      const { before, after } = findRevision(documents, write.key, write.request);
      // As on Nacos, a revision keeps the text that was replaced or deleted, and a creation its own.
      return replace(write, (before ?? after)!);
    }),

    'POST start-gray': writing((write) => {
      const { key, request } = write;
      const given = { betaIps: request.raw('betaIps'), tag: request.raw('tag')?.trim() };
      const rule = checkAs(given.tag === undefined ? 'badAddresses' : 'badTag', () => checkGrayRule(given));
      if (!documents.gray.get(key, variantOf(rule)) && documents.gray.list(key).length >= MAX_VARIANTS) {
        throw new ConsoleRefusal(WireError.badRequest, 'tooManyVariants');
      }
      return documents.publish(key, { ...readEdit(write), tag: rule.tag, betaIps: rule.betaIps?.join() });
    }),

    // With `content`, the user has merged the variant with a later change of the base.
    'POST promote-gray': writing(async (write) => {
      const variant = findVariant(write);
      const { content, encryptedDataKey } = write.request.raw('content') ? readEdit(write) : variant.body;
      const { type, description } = documents.get(write.key) ?? variant.body;
      await replace(write, { content, encryptedDataKey, type, description });
      stop(write.key, [variant]);
    }),

    'POST stop-gray': writing((write) => stop(write.key, [findVariant(write)])),
  };
}
