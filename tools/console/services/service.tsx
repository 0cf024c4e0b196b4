import { useState } from 'preact/hooks';
import type { InstanceView, ServiceView } from '../../embedded/console/views.js';
import { type ApiError, change, type Params, useLive } from '../api.js';
import { t } from '../language.js';
import { addressOf, compareNames, matches } from '../text.js';
import { Button } from '../widgets/forms.js';
import { Badge, Failure, LoadFailure } from '../widgets/messages.js';
import { Search } from '../widgets/search.js';
import { Table } from '../widgets/table.js';
import { InstanceDialog } from './instance-dialog.js';

const MAX_SUBSCRIBERS_SHOWN = 12;

function metadataOf({ metadata }: InstanceView): string[] {
  return Object.entries(metadata).map(([key, value]) => `${key}=${value}`);
}

/** The state counts too, so that a search finds the few instances that are offline among many. */
function searchableTextsOf(instance: InstanceView): string[] {
  const states = [instance.healthy ? '' : t('unhealthy'), instance.enabled ? '' : t('offline')];
  return [addressOf(instance), instance.clusterName, ...states, ...metadataOf(instance)];
}

function Subscribers({ apps }: { apps: readonly string[] }) {
  const hiddenCount = apps.length - MAX_SUBSCRIBERS_SHOWN;
  const names = apps.slice(0, MAX_SUBSCRIBERS_SHOWN).join(', ');
  return <p class="muted">{`${t('subscribers')}: ${names || '–'}${hiddenCount > 0 ? ` +${hiddenCount}` : ''}`}</p>;
}

export function Service({ id, subscribers }: { id: Params; subscribers: readonly string[] }) {
  const { data, error } = useLive<ServiceView>('service', id);
  const [search, setSearch] = useState('');
  const [editing, setEditing] = useState<InstanceView>();
  const [failure, setFailure] = useState<ApiError>();
  const toggle = (instance: InstanceView): void => {
    setFailure(undefined);
    change('edit-instance', { ...id, id: instance.id, enabled: String(!instance.enabled) }).catch(setFailure);
  };

  const rowOf = (instance: InstanceView) => (
    <tr key={instance.id}>
      <td class="whole">{addressOf(instance)}</td>
      <td class="whole">{instance.clusterName}</td>
      <td class="whole">
        {instance.healthy ? <Badge word="healthy" tone="good" /> : <Badge word="unhealthy" tone="bad" />}
        {!instance.enabled && <Badge word="offline" tone="warn" />}
        {!instance.ephemeral && <Badge word="persistent" />}
      </td>
      <td class="whole">{instance.weight}</td>
      <td>
        {metadataOf(instance).map((pair) => (
          <code class="pair">{pair}</code>
        ))}
      </td>
      <td class="actions">
        <Button
          word={instance.enabled ? 'takeOffline' : 'bringOnline'}
          isOff={!data?.mayWrite}
          onClick={() => toggle(instance)}
        />
        <Button word="edit" isOff={!data?.mayWrite} onClick={() => setEditing(instance)} />
      </td>
    </tr>
  );

  return (
    <>
      <div class="row">
        <h2 class="grow">
          {id.name} <small>{id.group}</small> {data && !data.mayWrite && <Badge word="readOnly" />}
        </h2>
        <Search word="searchInstances" value={search} onSearch={setSearch} />
      </div>
      <Subscribers apps={subscribers} />
      <LoadFailure error={error} />
      <Failure error={failure} />
      {data && (
        <Table
          columns={['address', 'cluster', 'state', 'weight', 'metadata', 'actions']}
          items={data.instances
            .filter((instance) => matches(search, ...searchableTextsOf(instance)))
            .sort((a, b) => compareNames(a.id, b.id))}
          empty={search ? 'noMatch' : 'noInstances'}
          row={rowOf}
        />
      )}
      {editing && <InstanceDialog service={id} instance={editing} onClose={() => setEditing(undefined)} />}
    </>
  );
}
