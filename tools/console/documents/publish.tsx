import { useState } from 'preact/hooks';
import type { ClientView, DocumentView } from '../../embedded/console/views.js';
import { t } from '../language.js';
import { toGrayVersion } from './changes.js';
import type { Draft } from './drafts.js';
import { type DocumentProps, type Proposal, Review } from './review.js';
import { applyDraft } from './use-edit.js';

/** Each is the name of a parameter of a gray release too. */
type Audience = 'everyone' | 'betaIps' | 'tag';

interface PublishProps extends DocumentProps {
  readonly draft: Draft;
  readonly onDone: () => void;
  readonly onClose: () => void;
}

/** As the server decides it: a beta comes before a tag. */
function findReached(clients: readonly ClientView[], audience: Audience, rule: string): ClientView[] {
  if (audience === 'tag') return clients.filter(({ tag, variant }) => tag === rule && variant !== 'beta');
  const addresses = rule.replace(/[[\]]/g, '').split(/[\s,;，；]+/);
  return clients.filter(({ ip }) => addresses.includes(ip));
}

/** The review of an edit, with the choice of who gets it. */
export function Publish({ draft, ...shared }: PublishProps) {
  const { amends } = draft;
  const [audience, setAudience] = useState<Audience>(amends ? (amends.betaIps ? 'betaIps' : 'tag') : 'everyone');
  const [rule, setRule] = useState(amends?.betaIps?.join(', ') ?? amends?.tag ?? '');
  const isGray = audience !== 'everyone';
  const hasRule = isGray && rule.trim() !== '';
  const { clients } = shared.document;
  const reachedCount = findReached(clients, audience, rule.trim()).length;

  const propose = ({ current, variants }: DocumentView): Proposal => {
    const { toPublish, base, hasConflict } = applyDraft(shared.id, draft, current);
    if (!isGray)
      return { params: toPublish, before: current, after: toPublish, warnings: [hasConflict && 'overwrites'] };
    const variant = audience === 'tag' ? `tag:${rule.trim()}` : 'beta';
    const replaced = variants.find(({ name }) => name === variant);
    const from = amends?.name === variant ? amends.content : base.content;
    return {
      params: { ...toPublish, [audience]: rule },
      variant,
      before: replaced ? toGrayVersion(current, replaced.content, toPublish.type) : current,
      after: toGrayVersion(current, toPublish.content, toPublish.type),
      warnings: [hasRule && reachedCount === 0 && 'reachesNobody'],
      missed: { from, warning: replaced ? 'replacesVariant' : 'changedSinceEdit' },
    };
  };

  return (
    <Review {...shared} action={isGray ? 'start-gray' : 'publish'} propose={propose}>
      <div class="row">
        <label>
          {t('audience')}
          <select value={audience} onChange={(event) => setAudience(event.currentTarget.value as Audience)}>
            <option value="everyone">{t('everyone')}</option>
            <option value="betaIps">{t('betaIps')}</option>
            <option value="tag">{t('byTag')}</option>
          </select>
        </label>
        {isGray && (
          <input
            class="grow"
            required
            spellcheck={false}
            aria-label={t(audience === 'tag' ? 'tag' : 'addresses')}
            placeholder={audience === 'tag' ? 'canary' : '10.0.0.7, 10.0.0.8'}
            value={rule}
            onInput={(event) => setRule(event.currentTarget.value)}
          />
        )}
        {hasRule && <small>{t('reaches', `${reachedCount} / ${clients.length}`)}</small>}
      </div>
    </Review>
  );
}
