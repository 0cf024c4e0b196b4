import { useState } from 'preact/hooks';
import type { DocumentView } from '../../embedded/console/views.js';
import { type Params, useLive } from '../api.js';
import { t } from '../language.js';
import { linkTo, type Route } from '../route.js';
import { Alert, Badge, LoadFailure } from '../widgets/messages.js';
import { Clients, Outcome } from './clients.js';
import { Content } from './content.js';
import { GrayReleases } from './gray-releases.js';
import { History } from './history.js';
import type { Written } from './review.js';

const TABS = [
  ['content', Content],
  ['history', History],
  ['gray', GrayReleases],
  ['clients', Clients],
] as const;

function countsOf({ history, variants, clients }: DocumentView) {
  const currentCount = clients.filter(({ state }) => state === 'applied' || state === 'received').length;
  return {
    content: undefined,
    history: history.length,
    gray: variants.length,
    clients: currentCount === clients.length ? currentCount : `${currentCount} / ${clients.length}`,
  };
}

export function Document({ id, route }: { id: Params; route: Route }) {
  const { data, error } = useLive<DocumentView>('document', id);
  const [written, setWritten] = useState<Written>();
  const [tab, Tab] = TABS.find(([name]) => name === route.tab) ?? TABS[0];
  return (
    <>
      <h2>
        {id.dataId} <small>{id.group}</small> {data && !data.current && <Badge word="unpublished" />}
        {data?.isEncrypted && <Badge word="encrypted" />}
        {data && !data.mayWrite && <Badge word="readOnly" />}
      </h2>
      <LoadFailure error={error} />
      {data && (
        <>
          <nav class="tabs" aria-label={id.dataId}>
            {TABS.map(([name]) => (
              <a href={linkTo({ ...route, tab: name })} aria-current={name === tab}>
                {t(name)} <small>{countsOf(data)[name]}</small>
              </a>
            ))}
          </nav>
          {data.badFile && <Alert>{t('badFile', data.badFile)}</Alert>}
          {written?.stamp === data.stamp && (
            <Outcome
              clients={data.clients.filter(({ variant }) => variant === written.variant)}
              onClose={() => setWritten(undefined)}
            />
          )}
          <Tab id={id} document={data} onWritten={setWritten} />
        </>
      )}
    </>
  );
}
