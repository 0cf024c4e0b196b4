import { useState } from 'preact/hooks';
import type { ServiceEntry } from '../../embedded/console/views.js';
import { useLive } from '../api.js';
import { t } from '../language.js';
import type { Route } from '../route.js';
import { matches } from '../text.js';
import { Empty } from '../widgets/messages.js';
import { Sidebar } from '../widgets/sidebar.js';
import { Service } from './service.js';

export function Availability({ availableCount, instanceCount }: ServiceEntry) {
  const toneIfAvailable = availableCount < instanceCount ? 'warn' : 'good';
  return (
    <span class={`badge ${availableCount > 0 ? toneIfAvailable : 'bad'}`} title={t('available')}>
      {`${availableCount} / ${instanceCount}`}
    </span>
  );
}

export function Services({ route }: { route: Route }) {
  const { namespace: tenant, group, name } = route;
  const [search, setSearch] = useState('');
  const { data } = useLive<ServiceEntry[]>('services', { tenant });
  const entries = data
    ?.filter((service) => matches(search, service.name) || service.group.toLowerCase() === search.trim().toLowerCase())
    .map((service) => ({ ...service, note: <Availability {...service} /> }));
  const subscribers = data?.find((service) => service.group === group && service.name === name)?.subscribers ?? [];
  return (
    <div class="split">
      <Sidebar
        title="services"
        route={route}
        entries={entries}
        empty="noServices"
        searchWord="searchServices"
        search={search}
        onSearch={setSearch}
      />
      <main>
        {group && name ? (
          <Service key={`${group}@@${name}`} id={{ tenant, group, name }} subscribers={subscribers} />
        ) : (
          <Empty word="chooseService" />
        )}
      </main>
    </div>
  );
}
