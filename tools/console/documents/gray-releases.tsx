import { useState } from 'preact/hooks';
import type { VariantView } from '../../embedded/console/views.js';
import { t } from '../language.js';
import { Button } from '../widgets/forms.js';
import { Table, Time, Version } from '../widgets/table.js';
import { ChangesDialog, type DocumentProps, Review } from './review.js';

interface Choice {
  readonly variant: VariantView;
  readonly action: 'show' | 'promote-gray' | 'stop-gray';
}

export function describeVariant({ betaIps, tag }: VariantView): string {
  return betaIps ? `${t('beta')}: ${betaIps.join(', ')}` : `${t('tag')}: ${tag}`;
}

function VariantDialog({ id, document, variant, action, onClose }: DocumentProps & Choice & { onClose: () => void }) {
  const base = document.current;
  const gray = { type: 'text', ...base, content: variant.content };
  if (action === 'show') return <ChangesDialog id={id} before={base} after={gray} onClose={onClose} />;
  const versions = action === 'stop-gray' ? { before: gray, after: base } : { after: gray };
  const params = { variant: variant.name, variantMd5: variant.md5 };
  return <Review id={id} document={document} action={action} params={params} {...versions} onClose={onClose} />;
}

export function GrayReleases({ id, document }: DocumentProps) {
  const [choice, setChoice] = useState<Choice>();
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
            <td>{document.listeners.filter((listener) => listener.variant === variant.name).length}</td>
            <td class="actions">
              {document.mayWrite && (
                <>
                  <Button word="promote" onClick={() => setChoice({ variant, action: 'promote-gray' })} />
                  <Button word="stop" onClick={() => setChoice({ variant, action: 'stop-gray' })} />
                </>
              )}
              <Button word="showChanges" onClick={() => setChoice({ variant, action: 'show' })} />
            </td>
          </tr>
        )}
      />
      {choice && <VariantDialog id={id} document={document} {...choice} onClose={() => setChoice(undefined)} />}
    </>
  );
}
