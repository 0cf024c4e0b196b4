import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { DocumentView, VersionView } from '../../embedded/console/views.js';
import { change, type Params, Status } from '../api.js';
import { t, type Word } from '../language.js';
import { Diff } from '../widgets/diff.js';
import { Button, Dialog, onSubmit, useAction } from '../widgets/forms.js';
import { Failure, notify } from '../widgets/messages.js';

/** For each write, the text of its button and of its success. */
const ACTIONS = {
  publish: ['publish', 'published'],
  delete: ['delete', 'deleted'],
  rollback: ['rollBack', 'rolledBack'],
  'start-gray': ['publish', 'published'],
  'promote-gray': ['promote', 'published'],
  'stop-gray': ['stop', 'stopped'],
} as const;

export interface DocumentProps {
  /** The parameters that name the document. */
  readonly id: Params;
  readonly document: DocumentView;
}

interface Versions {
  readonly before?: VersionView;
  readonly after?: VersionView;
}

interface ReviewProps extends DocumentProps, Versions {
  readonly action: keyof typeof ACTIONS;
  readonly label?: Word;
  readonly isRisky?: boolean;
  readonly params?: Params;
  readonly children?: ComponentChildren;
  readonly onDone?: () => void;
  readonly onClose: () => void;
}

function Changes({ before, after }: Versions) {
  const fields = (['type', 'description'] as const).filter(
    (field) => before && after && (before[field] ?? '') !== (after[field] ?? ''),
  );
  return (
    <>
      {fields.map((field) => (
        <p>{`${t(field)}: ${before?.[field] || '–'} → ${after?.[field] || '–'}`}</p>
      ))}
      <Diff before={before?.content} after={after?.content} type={(after ?? before)?.type} />
    </>
  );
}

export function ChangesDialog({ id, onClose, ...versions }: Versions & { id: Params; onClose: () => void }) {
  return (
    <Dialog title={`${t('changes')}: ${id.dataId}`} isWide onClose={onClose}>
      <Changes {...versions} />
      <footer>
        <Button word="close" onClick={onClose} />
      </footer>
    </Dialog>
  );
}

/**
 * Shows a change before it is made. The diff does not follow the server while the user reads it. If the server has
 * another version by then, the write fails, and the dialog shows the diff from that one.
 */
export function Review(props: ReviewProps) {
  const { id, document, action, params, after, isRisky, onDone, onClose } = props;
  const [word, doneWord] = ACTIONS[action];
  const [shown, setShown] = useState(document);
  const { run, error } = useAction();
  useLayoutEffect(() => {
    if (error?.status === Status.conflict) setShown(document);
  }, [error]);

  const write = async (): Promise<void> => {
    await change(action, { ...id, ...params, md5: shown.md5 });
    onDone?.();
    onClose();
    notify(doneWord);
  };
  return (
    <Dialog title={`${t(word)}: ${id.dataId}`} isWide onClose={onClose}>
      <form onSubmit={onSubmit(() => run(write))}>
        <Changes before={props.before ?? shown.current} after={after} />
        {props.children}
        <Failure error={error} />
        <footer>
          <Button word="cancel" autofocus={isRisky} onClick={onClose} />
          <button class={isRisky ? 'danger' : 'primary'} autofocus={!isRisky}>
            {t(props.label ?? word)}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
