import { useState } from 'preact/hooks';
import type { DocumentView, VariantView } from '../../embedded/console/views.js';
import { t, type Word } from '../language.js';
import { goTo } from '../route.js';
import { withLineFeeds } from '../text.js';
import { Button } from '../widgets/forms.js';
import { Table, Time, Version } from '../widgets/table.js';
import { ChangesDialog, describeVariant, toGrayVersion } from './changes.js';
import { draftOf, setDraft } from './drafts.js';
import { type DocumentProps, type Proposal, Review } from './review.js';

interface Choice {
  readonly variant: VariantView;
  readonly action: 'show' | 'promote-gray' | 'stop-gray';
}

function VariantDialog({
  variant: { name, content },
  action,
  ...shared
}: DocumentProps & Choice & { onClose: () => void }) {
  if (action === 'show') {
    const base = shared.document.current;
    return <ChangesDialog id={shared.id} before={base} after={toGrayVersion(base, content)} onClose={shared.onClose} />;
  }
  const propose = ({ current, variants }: DocumentView): Proposal | Word => {
    const variant = variants.find((each) => each.name === name);
    if (!variant) return 'variantGone';
    const gray = toGrayVersion(current, variant.content);
    const named = { params: { variant: name }, variant: name };
    if (action === 'stop-gray') return { ...named, before: gray, after: current };
    const from = variant.startedFrom;
    return {
      ...named,
      before: current,
      after: gray,
      missed: from === undefined ? undefined : { from, warning: 'changedSinceGray' },
    };
  };
  return <Review {...shared} action={action} propose={propose} />;
}

export function GrayReleases(props: DocumentProps) {
  const { id, document } = props;
  const [choice, setChoice] = useState<Choice>();
  const amend = ({ name, betaIps, tag, content, startedFrom }: VariantView): void => {
    if (draftOf(id) && !confirm(t('dropDraft'))) return;
    const base = startedFrom === undefined ? {} : { content: withLineFeeds(startedFrom) };
    setDraft(id, { content: withLineFeeds(content), base, amends: { name, betaIps, tag, content } });
    goTo({ view: 'documents', namespace: id.tenant!, group: id.group, name: id.dataId });
  };
  return (
    <>
      <Table
        columns={['audience', 'time', 'version', 'clients', 'actions']}
        items={document.variants}
        empty="noVariants"
        row={(variant) => (
          <tr key={variant.name}>
            <td>{describeVariant(variant)}</td>
            <td>
              <Time at={variant.at} />
            </td>
            <td>
              <Version md5={variant.md5} />
            </td>
            <td>{document.clients.filter((client) => client.variant === variant.name).length}</td>
            <td class="actions">
              {document.mayWrite && (
                <>
                  <Button word="promote" onClick={() => setChoice({ variant, action: 'promote-gray' })} />
                  <Button word="edit" isOff={document.isEncrypted} onClick={() => amend(variant)} />
                  <Button word="stop" onClick={() => setChoice({ variant, action: 'stop-gray' })} />
                </>
              )}
              <Button word="showChanges" onClick={() => setChoice({ variant, action: 'show' })} />
            </td>
          </tr>
        )}
      />
      {choice && <VariantDialog {...props} {...choice} onClose={() => setChoice(undefined)} />}
    </>
  );
}
