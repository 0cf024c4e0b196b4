import { merge } from 'node-diff3';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { VersionView } from '../../embedded/console/views.js';
import { typeByExtension } from '../../../lib/transport/protocol/document-type.js';
import type { Params } from '../api.js';
import { t } from '../language.js';
import { withLineFeeds } from '../text.js';
import { type Draft, draftOf, setDraft } from './drafts.js';

type Fields = Required<VersionView>;

const FIELDS = ['content', 'type', 'description'] as const;

/** Without the fields that the server already has. `undefined` if none is left. */
function trimmed(draft: Draft | undefined, stored: Fields): Draft | undefined {
  const changed = FIELDS.filter((field) => draft?.[field] !== undefined && draft[field] !== stored[field]);
  if (!draft || changed.length === 0) return undefined;
  const base = changed.includes('content') ? (draft.base ?? stored.content) : undefined;
  return { ...Object.fromEntries(changed.map((field) => [field, draft[field]])), base };
}

/** As Git does it: lines that both sides changed stay side by side, between markers. */
function mergeLines(mine: string, base: string, theirs: string): string {
  const label = { a: t('mine'), b: t('theirs') };
  return merge(mine.split('\n'), base.split('\n'), theirs.split('\n'), { label }).result.join('\n');
}

/** The user's edit of a document, on top of the server's version. */
export function useEdit(id: Params, current: VersionView | undefined) {
  const [, setShownDraft] = useState<Draft>();
  const stored: Fields = {
    content: withLineFeeds(current?.content ?? ''),
    type: current?.type ?? typeByExtension(id.dataId!) ?? 'text',
    description: current?.description ?? '',
  };
  // A publish ends several renders after it began.
  const latestStored = useRef(stored);
  latestStored.current = stored;
  const keep = (next: Draft | undefined): void => {
    setDraft(id, trimmed(next, latestStored.current));
    setShownDraft(draftOf(id));
  };
  // The server may have come to hold just what the draft has.
  useLayoutEffect(() => keep(draftOf(id)), [stored.content, stored.type, stored.description]);

  const draft = trimmed(draftOf(id), stored);
  const { base = stored.content, ...changes } = draft ?? {};
  const edited: Fields = { ...stored, ...changes };
  // A document with Windows line ends keeps them.
  const lineEnd = current?.content.includes('\r\n') ? '\r\n' : '\n';
  return {
    edited,
    toPublish: { ...edited, content: changes.content?.replaceAll('\n', lineEnd) ?? current?.content ?? '' },
    isEdited: draft !== undefined,
    hasConflict: base !== stored.content,
    change: (fields: Partial<Fields>): void => keep({ ...draftOf(id), ...fields }),
    merge: (): void => keep({ ...changes, content: mergeLines(edited.content, base, stored.content) }),
    /** What was not published stays: keys pressed while the review opened, or a description beside a gray release. */
    end: (published: Fields): void => {
      const { content, ...rest } = draftOf(id) ?? {};
      const publishedText = withLineFeeds(published.content);
      keep({ ...rest, content: content === publishedText ? undefined : content, base: publishedText });
    },
    discard: (): void => keep(undefined),
  };
}
