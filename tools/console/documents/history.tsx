import { useState } from 'preact/hooks';
import type { RevisionView } from '../../embedded/console/views.js';
import { useLive } from '../api.js';
import { t } from '../language.js';
import { Button } from '../widgets/forms.js';
import { Badge, LoadFailure } from '../widgets/messages.js';
import { Table, Time, Version } from '../widgets/table.js';
import { ChangesDialog, type DocumentProps, Review } from './review.js';

interface Choice {
  readonly revision: string;
  readonly isRollback: boolean;
}

function Revision({ id, document, revision, isRollback, onClose }: DocumentProps & Choice & { onClose: () => void }) {
  const { data, error } = useLive<RevisionView>('revision', { ...id, revision });
  if (!data) return <LoadFailure error={error} />;
  if (!isRollback) return <ChangesDialog id={id} {...data} onClose={onClose} />;
  const after = data.after ?? data.before;
  return <Review id={id} document={document} action="rollback" params={{ revision }} after={after} onClose={onClose} />;
}

export function History({ id, document }: DocumentProps) {
  const [choice, setChoice] = useState<Choice>();
  const { history, mayWrite, current } = document;
  return (
    <>
      <Table
        columns={['time', 'change', 'author', 'version', 'actions']}
        items={history}
        empty="noHistory"
        row={(entry) => {
          const choose = (isRollback: boolean) => () => setChoice({ revision: String(entry.id), isRollback });
          const isCurrent = current !== undefined && entry === history[0];
          const rollbackWord = entry.action === 'deleted' ? 'restore' : 'rollBackHere';
          return (
            <tr key={entry.id}>
              <td>
                <Time at={entry.at} />
              </td>
              <td>{t(entry.action)}</td>
              <td>{entry.author.username ?? entry.author.ip ?? '–'}</td>
              <td>
                <Version md5={entry.md5} /> {isCurrent && <Badge word="current" tone="good" />}
              </td>
              <td class="actions">
                {mayWrite && !isCurrent && <Button word={rollbackWord} onClick={choose(true)} />}
                <Button word="showChanges" onClick={choose(false)} />
              </td>
            </tr>
          );
        }}
      />
      {choice && (
        <Revision key={choice.revision} id={id} document={document} {...choice} onClose={() => setChoice(undefined)} />
      )}
    </>
  );
}
