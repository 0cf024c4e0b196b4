import { useState } from 'preact/hooks';
import type { InstanceView, ServiceView } from '../../embedded/console/views.js';
import { type Params, useLive } from '../api.js';
import { t, type Word } from '../language.js';
import { addressOf, compareNames, matches, matchesStart } from '../text.js';
import { Button } from '../widgets/forms.js';
import { Badge, LoadFailure, type Tone } from '../widgets/messages.js';
import { Search } from '../widgets/search.js';
import { Switch } from '../widgets/switch.js';
import { Table } from '../widgets/table.js';
import { InstanceDialog } from './instance-dialog.js';

const MAX_SUBSCRIBERS_SHOWN = 12;

function metadataOf({ metadata }: InstanceView): string[] {
  return Object.entries(metadata).map(([key, value]) => `${key}=${value}`);
}

function listStates({ healthy, enabled, ephemeral }: InstanceView): { word: Word; tone?: Tone }[] {
  return [
    healthy ? { word: 'healthy', tone: 'good' } : { word: 'unhealthy', tone: 'bad' },
    ...(enabled ? [] : [{ word: 'offline', tone: 'warn' } as const]),
    ...(ephemeral ? [] : [{ word: 'persistent' } as const]),
  ];
}

/** The states count too, so that a search finds the few instances that are offline among many. */
function isFound(search: string, instance: InstanceView): boolean {
  const texts = [addressOf(instance), instance.clusterName, String(instance.weight), ...metadataOf(instance)];
  return matches(search, ...texts) || matchesStart(search, ...listStates(instance).map(({ word }) => t(word)));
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

  const rowOf = (instance: InstanceView) => (
    <tr key={instance.id}>
      <td class="whole">{addressOf(instance)}</td>
      <td class="whole">{instance.clusterName}</td>
      <td class="whole">
        {listStates(instance).map((state) => (
          <Badge {...state} />
        ))}
      </td>
      <td class="whole">{instance.weight}</td>
      <td class="long">
        {metadataOf(instance).map((pair) => (
          <code class="pair">
            {pair.split(/(?<=[=:,/])/).map((part) => (
              <>
                {part}
                <wbr />
              </>
            ))}
          </code>
        ))}
      </td>
      <td class="actions">
        <Switch
          word={instance.enabled ? 'takeOffline' : 'bringOnline'}
          isOff={!data?.mayWrite}
          route="switch-instance"
          params={{ ...id, id: instance.id, enabled: String(!instance.enabled) }}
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
      {data && (
        <Table
          columns={['address', 'cluster', 'state', 'weight', 'metadata', 'actions']}
          items={data.instances
            .filter((instance) => isFound(search, instance))
            .sort((a, b) => compareNames(a.id, b.id))}
          empty={search ? 'noMatch' : 'noInstances'}
          row={rowOf}
        />
      )}
      {editing && (
        <InstanceDialog
          service={id}
          instance={data?.instances.find((one) => one.id === editing.id) ?? editing}
          onClose={() => setEditing(undefined)}
        />
      )}
    </>
  );
}
