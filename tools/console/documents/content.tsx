import { useState } from 'preact/hooks';
import type { SyntaxProblem } from '../../embedded/console/views.js';
import { DOCUMENT_TYPES } from '../../../lib/transport/protocol/document-type.js';
import { t } from '../language.js';
import { Editor, MODIFIER_KEY } from '../widgets/editor.js';
import { Button } from '../widgets/forms.js';
import { Alert, notify } from '../widgets/messages.js';
import { Publish } from './publish.js';
import { type DocumentProps, Review } from './review.js';
import { useEdit } from './use-edit.js';
import { findProblem, useSyntaxProblem } from './use-syntax-problem.js';

const MAX_DESCRIPTION_LENGTH = 128;

export function Content({ id, document }: DocumentProps) {
  const { current, mayWrite, isEncrypted } = document;
  const edit = useEdit(id, current);
  const { content, type, description } = edit.edited;
  const problem = useSyntaxProblem(id, isEncrypted ? undefined : edit.edited);
  const [review, setReview] = useState<{ version: typeof edit.toPublish; problem?: SyntaxProblem }>();
  const [isDeleting, setDeleting] = useState(false);
  const readOnly = !mayWrite || isEncrypted;
  const canPublish = !readOnly && edit.isEdited && content.trim() !== '';

  // It checks the text again, since the user may not have paused after the last key.
  const startReview = (): void => {
    if (!canPublish) return;
    void findProblem(id, edit.edited).then((found) => setReview({ version: edit.toPublish, problem: found }));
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
      {edit.hasConflict && (
        <Alert tone="warn">
          <span class="grow">{t('conflict')}</span>
          {current && <Button word="merge" onClick={edit.merge} />}
        </Alert>
      )}
      <Editor
        text={content}
        type={isEncrypted ? 'text' : type}
        readOnly={readOnly}
        takesFocus={!current}
        problem={problem}
        onEdit={(text) => edit.change({ content: text })}
        onSave={startReview}
      />
      {mayWrite && (
        <div class="row">
          <Button word="review" class="primary" isOff={!canPublish} onClick={startReview} />
          <Button word="discard" isOff={!edit.isEdited} onClick={discard} />
          <small class="grow">{isEncrypted ? t('encryptedHint') : t('editorKeys', MODIFIER_KEY)}</small>
          <Button word="delete" isOff={!current} onClick={() => setDeleting(true)} />
        </div>
      )}
      {review && (
        <Publish
          id={id}
          document={document}
          {...review}
          hasConflict={edit.hasConflict}
          onDone={() => edit.end(review.version)}
          onClose={() => setReview(undefined)}
        />
      )}
      {isDeleting && <Review id={id} document={document} action="delete" isRisky onClose={() => setDeleting(false)} />}
    </>
  );
}
