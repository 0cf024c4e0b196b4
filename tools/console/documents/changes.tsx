import type { VariantView, VersionView } from '../../embedded/console/views.js';
import type { Params } from '../api.js';
import { t } from '../language.js';
import { Diff } from '../widgets/diff.js';
import { Button, Dialog } from '../widgets/forms.js';

export interface Versions {
  readonly before?: VersionView;
  readonly after?: VersionView;
}

export function describeVariant({ betaIps, tag }: Pick<VariantView, 'betaIps' | 'tag'>): string {
  return betaIps ? `${t('beta')}: ${betaIps.join(', ')}` : `${t('tag')}: ${tag}`;
}

/** A variant has only a text of its own. */
export function toGrayVersion(base: VersionView | undefined, content: string, type = 'text'): VersionView {
  return { type, ...base, content };
}

export function Changes({ before, after }: Versions) {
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
