import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { restoreLineEnds } from '../../embedded/folder/line-ends.js';
import type { DocumentView, SyntaxProblem, VersionView, WriteView } from '../../embedded/console/views.js';
import { change, type Params, Status } from '../api.js';
import { t, type Word } from '../language.js';
import { withLineFeeds } from '../text.js';
import { Button, Checkbox, Dialog, onSubmit, useAction } from '../widgets/forms.js';
import { Alert, Failure, notify } from '../widgets/messages.js';
import { Changes, describeVariant, type Versions } from './changes.js';
import { mergeLines } from './merge.js';
import { findProblem } from './use-syntax-problem.js';

/** For each write, the text of its button and of its success. */
const ACTIONS = {
  publish: ['publish', 'published'],
  delete: ['delete', 'deleted'],
  rollback: ['rollBack', 'rolledBack'],
  'start-gray': ['publish', 'published'],
  'promote-gray': ['promote', 'published'],
  'stop-gray': ['stop', 'stopped'],
} as const;

export interface Written extends WriteView {
  /** The gray release that was published, if it was not the base. */
  readonly variant?: string;
}

export interface DocumentProps {
  /** The parameters that name the document. */
  readonly id: Params;
  readonly document: DocumentView;
  readonly onWritten: (written: Written) => void;
}

/** A write, as it would act on one state of the document. */
export interface Proposal extends Versions {
  readonly params?: Params;
  /** The gray release that it acts on. */
  readonly variant?: string;
  readonly warnings?: readonly (Word | false)[];
  /** `after` builds on `from`, and has not seen the change from that to `before`. The user can keep that change. */
  readonly missed?: { readonly from: string; readonly warning: Word };
}

interface ReviewProps extends DocumentProps {
  readonly action: keyof typeof ACTIONS;
  /** A word says why there is nothing left to do. */
  readonly propose: (shown: DocumentView) => Proposal | Word;
  readonly children?: ComponentChildren;
  readonly onDone?: () => void;
  readonly onClose: () => void;
}

/** `undefined` if `after` loses nothing. It has no `text` if both changed the same lines. */
function mergeMissed({ before, after, missed }: Proposal, isEncrypted: boolean): { text?: string } | undefined {
  if (!missed || !after) return undefined;
  if (isEncrypted) return {};
  const { text, hasConflict } = mergeLines(after.content, missed.from, before?.content ?? '');
  if (text === withLineFeeds(after.content)) return undefined;
  return hasConflict ? {} : { text: restoreLineEnds(text, after.content) };
}

/** `undefined` until the first answer. */
function useCheck(id: Params, version: VersionView | undefined): { problem?: SyntaxProblem } | undefined {
  const [check, setCheck] = useState<{ problem?: SyntaxProblem }>();
  useLayoutEffect(() => {
    let isCurrent = true;
    void Promise.resolve(version && findProblem(id, version)).then((problem) => isCurrent && setCheck({ problem }));
    return () => void (isCurrent = false);
  }, [version?.content, version?.type]);
  return check;
}

/**
 * Shows a change before it is made. It does not follow the server while the user reads it. If the document is another
 * by then, the server refuses the write, and the dialog shows what it would do to that one.
 */
export function Review({ id, document, action, propose, children, onWritten, onDone, onClose }: ReviewProps) {
  const [word, doneWord] = ACTIONS[action];
  const [shown, setShown] = useState(document);
  const [keepsMissed, setKeepsMissed] = useState(true);
  const [stopsGray, setStopsGray] = useState(false);
  const { run, error, isBusy } = useAction();
  useLayoutEffect(() => {
    if (error?.status === Status.conflict) setShown(document);
  }, [error]);

  const proposed = propose(shown);
  const proposal = typeof proposed === 'string' ? {} : proposed;
  const { before, missed, variant } = proposal;
  const merged = useMemo(
    () => mergeMissed(proposal, shown.isEncrypted),
    [before?.content, proposal.after?.content, missed?.from],
  );
  const content = keepsMissed ? merged?.text : undefined;
  const after = proposal.after && { ...proposal.after, ...(content && { content }) };
  const check = useCheck(id, shown.isEncrypted ? undefined : after);
  const writesBase = action !== 'start-gray' && action !== 'stop-gray';
  const running = writesBase ? shown.variants.filter(({ name }) => name !== variant) : [];
  const params = {
    ...id,
    ...proposal.params,
    ...(content && { content }),
    stamp: shown.stamp,
    stopsGray: String(stopsGray || action === 'delete'),
  };
  const writeId = useMemo(() => crypto.getRandomValues(new Uint32Array(4)).join(), [JSON.stringify(params)]);

  const write = async (): Promise<void> => {
    const { stamp } = await change<WriteView>(action, { ...params, writeId });
    onWritten({ stamp, variant: action === 'start-gray' ? variant : undefined });
    onDone?.();
    onClose();
    notify(doneWord);
  };

  // The focus must not start on a button that turns out to be risky.
  if (!check) return null;
  const title = `${t(word)}: ${id.dataId}`;
  if (typeof proposed === 'string') {
    return (
      <Dialog title={title} onClose={onClose}>
        <Alert tone="warn">{t(proposed)}</Alert>
        <footer>
          <Button word="close" onClick={onClose} />
        </footer>
      </Dialog>
    );
  }

  const warnings = (proposal.warnings ?? []).filter((warning) => warning !== false);
  const isDoubtful = warnings.length > 0 || check.problem !== undefined || (merged !== undefined && !content);
  const isRisky = isDoubtful || action === 'delete';
  return (
    <Dialog title={title} isWide onClose={onClose}>
      <form onSubmit={onSubmit(() => run(write))}>
        <Changes before={before} after={after} />
        {children}
        {check.problem && <Alert>{check.problem.message}</Alert>}
        {warnings.map((warning) => (
          <Alert tone="warn">{t(warning)}</Alert>
        ))}
        {merged && (
          <Alert tone="warn">
            <span class="grow">
              {t(missed!.warning)} {!content && t('changeIsLost')}
            </span>
            {merged.text && <Checkbox word="keepChange" isChecked={keepsMissed} onChange={setKeepsMissed} />}
          </Alert>
        )}
        {running.length > 0 && (
          <Alert tone="warn">
            <span class="grow">
              {t(action === 'delete' || stopsGray ? 'grayEnds' : 'grayStays', running.map(describeVariant).join('; '))}
            </span>
            {action !== 'delete' && <Checkbox word="stopGrayToo" isChecked={stopsGray} onChange={setStopsGray} />}
          </Alert>
        )}
        <Failure error={error} />
        <footer>
          <Button word="cancel" autofocus={isRisky} onClick={onClose} />
          <Button
            word={isDoubtful && word === 'publish' ? 'publishAnyway' : word}
            class={isRisky ? 'danger' : 'primary'}
            autofocus={!isRisky}
            isBusy={isBusy}
          />
        </footer>
      </form>
    </Dialog>
  );
}
