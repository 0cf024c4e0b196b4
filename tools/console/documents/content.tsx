import { useState } from 'preact/hooks';
import type { DocumentView } from '../../embedded/console/views.js';
import { DOCUMENT_TYPES } from '../../../lib/transport/protocol/document-type.js';
import { t } from '../language.js';
import { Editor, MODIFIER_KEY } from '../widgets/editor.js';
import { Button } from '../widgets/forms.js';
import { Alert, notify } from '../widgets/messages.js';
import { describeVariant } from './changes.js';
import type { Draft } from './drafts.js';
import { Publish } from './publish.js';
import { type DocumentProps, Review } from './review.js';
import { useEdit } from './use-edit.js';
import { useSyntaxProblem } from './use-syntax-problem.js';

const MAX_DESCRIPTION_LENGTH = 128;

function proposeDeletion({ current }: DocumentView) {
  return current ? { before: current } : 'alreadyDeleted';
}

export function Content(props: DocumentProps) {
  const { id, document } = props;
  const { current, mayWrite, isEncrypted } = document;
  const edit = useEdit(id, current);
  const { content, type, description } = edit.edited;
  const problem = useSyntaxProblem(id, isEncrypted ? undefined : edit.edited);
  const [reviewed, setReviewed] = useState<Draft>();
  const [isDeleting, setDeleting] = useState(false);
  const readOnly = !mayWrite || isEncrypted;
  const canPublish = !readOnly && edit.draft !== undefined && content.trim() !== '';

  const startReview = (): void => {
    if (canPublish) setReviewed(edit.draft);
  };
  const discard = (): void => {
    edit.discard();
    notify('discarded');
  };

  return (
    <>
      <div class="row">
        <label>
          {t('type')}
          <select
            value={type}
            disabled={readOnly}
            onChange={(event) => edit.change({ type: event.currentTarget.value })}
          >
            {DOCUMENT_TYPES.map((name) => (
              <option>{name}</option>
            ))}
          </select>
        </label>
        <label class="grow">
          {t('description')}
          <input
            value={description}
            maxLength={MAX_DESCRIPTION_LENGTH}
            readOnly={readOnly}
            onInput={(event) => edit.change({ description: event.currentTarget.value })}
          />
        </label>
      </div>
      {edit.draft?.amends && <Alert tone="warn">{t('amending', describeVariant(edit.draft.amends))}</Alert>}
      {edit.hasConflict && (
        <Alert tone="warn">
          <span class="grow">{t('conflict')}</span>
          {current && <Button word="merge" onClick={edit.merge} />}
        </Alert>
      )}
      <Editor
        text={content}
        base={edit.base.content}
        type={isEncrypted ? 'text' : type}
        readOnly={readOnly}
        takesFocus={!current}
        problem={problem}
        onEdit={(text, base) => edit.change({ content: text }, base === undefined ? {} : { content: base })}
        onSave={startReview}
      />
      {mayWrite && (
        <div class="row">
          <Button word="review" class="primary" isOff={!canPublish} onClick={startReview} />
          <Button word="discard" isOff={!edit.draft} onClick={discard} />
          <small class="grow hint">{isEncrypted ? t('encryptedHint') : t('editorKeys', MODIFIER_KEY)}</small>
          <Button word="delete" isOff={!current} onClick={() => setDeleting(true)} />
        </div>
      )}
      {reviewed && (
        <Publish {...props} draft={reviewed} onDone={() => edit.end(reviewed)} onClose={() => setReviewed(undefined)} />
      )}
      {isDeleting && <Review {...props} action="delete" propose={proposeDeletion} onClose={() => setDeleting(false)} />}
    </>
  );
}
