import { useState } from 'preact/hooks';
import type { SyntaxProblem, VersionView } from '../../embedded/console/views.js';
import { t } from '../language.js';
import { Alert } from '../widgets/messages.js';
import { type DocumentProps, Review } from './review.js';

/** Each is the name of a parameter of a gray release too. */
type Audience = 'everyone' | 'betaIps' | 'tag';

interface PublishProps extends DocumentProps {
  readonly version: Required<VersionView>;
  readonly problem?: SyntaxProblem;
  readonly hasConflict: boolean;
  readonly onDone: () => void;
  readonly onClose: () => void;
}

/** The review of an edit, with the choice of who gets it. */
export function Publish({ version, problem, hasConflict, ...shared }: PublishProps) {
  const [audience, setAudience] = useState<Audience>('everyone');
  const [rule, setRule] = useState('');
  const isGray = audience !== 'everyone';
  const variantName = audience === 'tag' ? `tag:${rule.trim()}` : 'beta';
  const replacesVariant = isGray && shared.document.variants.some(({ name }) => name === variantName);
  const overwrites = hasConflict && !isGray;
  const isRisky = overwrites || problem !== undefined;
  // A variant has only a text of its own.
  const after = isGray ? { ...version, ...shared.document.current, content: version.content } : version;

  return (
    <Review
      {...shared}
      action={isGray ? 'start-gray' : 'publish'}
      label={isRisky ? 'publishAnyway' : 'publish'}
      isRisky={isRisky}
      params={{ ...version, ...(isGray && { [audience]: rule }) }}
      after={after}
    >
      {problem && <Alert>{problem.message}</Alert>}
      {overwrites && <Alert tone="warn">{t('overwrites')}</Alert>}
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
      </div>
      {replacesVariant && <Alert tone="warn">{t('replacesVariant')}</Alert>}
    </Review>
  );
}
