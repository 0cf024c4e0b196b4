import type { DocumentView } from '../../embedded/console/views.js';
import { type Params, useLive } from '../api.js';
import { t } from '../language.js';
import { linkTo, type Route } from '../route.js';
import { Badge, LoadFailure } from '../widgets/messages.js';
import { Clients } from './clients.js';
import { Content } from './content.js';
import { GrayReleases } from './gray-releases.js';
import { History } from './history.js';

const TABS = [
  ['content', Content],
  ['history', History],
  ['gray', GrayReleases],
  ['clients', Clients],
] as const;

function countsOf({ history, variants, listeners }: DocumentView) {
  const currentCount = listeners.filter(({ isCurrent }) => isCurrent).length;
  return {
    content: undefined,
    history: history.length,
    gray: variants.length,
    clients: currentCount === listeners.length ? currentCount : `${currentCount} / ${listeners.length}`,
  };
}

export function Document({ id, route }: { id: Params; route: Route }) {
  const { data, error } = useLive<DocumentView>('document', id);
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
          <Tab id={id} document={data} />
        </>
      )}
    </>
  );
}
