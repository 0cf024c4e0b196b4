import { useState } from 'preact/hooks';
import type { DocumentView, RevisionView } from '../../embedded/console/views.js';
import { useLive } from '../api.js';
import { t } from '../language.js';
import { Button } from '../widgets/forms.js';
import { Badge, LoadFailure } from '../widgets/messages.js';
import { Table, Time, Version } from '../widgets/table.js';
import { ChangesDialog } from './changes.js';
import { type DocumentProps, Review } from './review.js';

const ROLLBACK_WORDS = { created: 'rollBackHere', updated: 'rollBackBefore', deleted: 'restore' } as const;

interface Choice {
  readonly revision: string;
  readonly isRollback: boolean;
}

function Revision({ revision, isRollback, ...shared }: DocumentProps & Choice & { onClose: () => void }) {
  const { id, onClose } = shared;
  const { data, error } = useLive<RevisionView>('revision', { ...id, revision });
  if (!data) return <LoadFailure error={error} />;
  if (!isRollback) return <ChangesDialog id={id} {...data} onClose={onClose} />;
  const propose = ({ current }: DocumentView) => ({
    params: { revision },
    before: current,
    after: data.before ?? data.after,
  });
  return <Review {...shared} action="rollback" propose={propose} />;
}

export function History(props: DocumentProps) {
  const [choice, setChoice] = useState<Choice>();
  const { history, mayWrite, current } = props.document;
  return (
    <>
      <Table
        columns={['time', 'change', 'author', 'version', 'actions']}
        items={history}
        empty="noHistory"
        row={(entry) => {
          const choose = (isRollback: boolean) => () => setChoice({ revision: String(entry.id), isRollback });
          const isCurrent = current !== undefined && entry === history[0];
          const mayRollBack = mayWrite && !(isCurrent && entry.action === 'created');
          return (
            <tr key={entry.id}>
              <td>
                <Time at={entry.at} />
              </td>
              <td>{t(entry.action)}</td>
              <td>{entry.author.username ?? entry.author.ip ?? '–'}</td>
              <td>
                {entry.md5s.map((md5, index) => (
                  <>
                    {index > 0 && ' → '}
                    <Version md5={md5} />
                  </>
                ))}{' '}
                {isCurrent && <Badge word="current" tone="good" />}
              </td>
              <td class="actions">
                {mayRollBack && <Button word={ROLLBACK_WORDS[entry.action]} onClick={choose(true)} />}
                <Button word="showChanges" onClick={choose(false)} />
              </td>
            </tr>
          );
        }}
      />
      {choice && <Revision key={choice.revision} {...props} {...choice} onClose={() => setChoice(undefined)} />}
    </>
  );
}
