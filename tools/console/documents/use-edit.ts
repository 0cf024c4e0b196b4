import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { restoreLineEnds } from '../../embedded/folder/line-ends.js';
import type { VersionView } from '../../embedded/console/views.js';
import { typeByExtension } from '../../../lib/transport/protocol/document-type.js';
import type { Params } from '../api.js';
import { withLineFeeds } from '../text.js';
import { type Draft, draftOf, type Fields, setDraft } from './drafts.js';
import { mergeLines } from './merge.js';

const FIELDS = ['content', 'type', 'description'] as const;

/** As the editor shows them. */
function toFields(id: Params, current: VersionView | undefined): Fields {
  return {
    content: withLineFeeds(current?.content ?? ''),
    type: current?.type ?? typeByExtension(id.dataId!) ?? 'text',
    description: current?.description ?? '',
  };
}

/** Without the fields that the server already has. `undefined` if none is left. */
function trimmed(draft: Draft | undefined, stored: Fields): Draft | undefined {
  const changed = FIELDS.filter((field) => draft?.[field] !== undefined && draft[field] !== stored[field]);
  if (!draft || changed.length === 0) return undefined;
  const pick = (fields: Partial<Fields>) => Object.fromEntries(changed.map((field) => [field, fields[field]]));
  return { ...pick(draft), base: pick({ ...stored, ...draft.base }), amends: draft.amends };
}

/** What a draft makes of a version, and whether that replaces a change which was made after the draft began. */
export function applyDraft(id: Params, draft: Draft | undefined, current: VersionView | undefined) {
  const stored = toFields(id, current);
  const { base, amends: _, ...changes } = trimmed(draft, stored) ?? {};
  const edited: Fields = { ...stored, ...changes };
  const original = current?.content ?? '';
  return {
    stored,
    edited,
    base: { ...stored, ...base },
    toPublish: {
      ...edited,
      content: changes.content === undefined ? original : restoreLineEnds(changes.content, original),
    },
    hasConflict: FIELDS.some((field) => (base?.[field] ?? stored[field]) !== stored[field]),
  };
}

/** The user's edit of a document, on top of the server's version. */
export function useEdit(id: Params, current: VersionView | undefined) {
  const [, setShownDraft] = useState<Draft>();
  const { stored, edited, base, hasConflict } = applyDraft(id, draftOf(id), current);
  // A publish ends several renders after it began.
  const latestStored = useRef(stored);
  latestStored.current = stored;
  const keep = (next: Draft | undefined): void => {
    setDraft(id, trimmed(next, latestStored.current));
    setShownDraft(draftOf(id));
  };
  // The server may have come to hold just what the draft has.
  useLayoutEffect(() => keep(draftOf(id)), [stored.content, stored.type, stored.description]);

  return {
    draft: trimmed(draftOf(id), stored),
    edited,
    base,
    hasConflict,
    change: (fields: Partial<Fields>, newBase?: Partial<Fields>): void =>
      keep({ ...draftOf(id), ...fields, base: { ...draftOf(id)?.base, ...newBase } }),
    /** Of a type or a description that both changed, the user's stays. The review shows that. */
    merge: (): void =>
      keep({ ...draftOf(id), content: mergeLines(edited.content, base.content, stored.content).text, base: {} }),
    /** What was not published stays: keys pressed while the review opened, or a description beside a gray release. */
    end: (reviewed: Draft): void => {
      const { content, base: left, amends: _, ...rest } = draftOf(id) ?? {};
      const later = content === reviewed.content ? undefined : content;
      keep({ ...rest, content: later, base: { ...left, content: reviewed.content ?? latestStored.current.content } });
    },
    discard: (): void => keep(undefined),
  };
}
