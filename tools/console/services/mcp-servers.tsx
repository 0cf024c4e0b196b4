import { useState } from 'preact/hooks';
import type { McpEntry, McpView } from '../../embedded/console/views.js';
import { type Params, useLive } from '../api.js';
import { t } from '../language.js';
import { linkTo, type Route } from '../route.js';
import { matches } from '../text.js';
import { Alert, Badge, Empty, LoadFailure } from '../widgets/messages.js';
import { Sidebar } from '../widgets/sidebar.js';
import { Switch } from '../widgets/switch.js';
import { Table } from '../widgets/table.js';

function McpServer({ id }: { id: Params }) {
  const [chosenVersion, setChosenVersion] = useState('');
  const { data, error } = useLive<McpView>('mcp-server', { ...id, version: chosenVersion });
  if (!data) return <LoadFailure error={error} />;
  const { version, versions, resolvedVersion, description, protocol, path, service } = data;

  return (
    <>
      <div class="row">
        <h2 class="grow">
          {id.name} <small>{[protocol, path].join(' ')}</small> {!data.mayWrite && <Badge word="readOnly" />}
        </h2>
        {service && (
          <a class="link" href={linkTo({ view: 'services', ...service })}>
            {t('endpoints')}
          </a>
        )}
        <label>
          {t('version')}
          <select value={chosenVersion || version} onChange={(event) => setChosenVersion(event.currentTarget.value)}>
            {versions.map((each) => (
              <option key={each}>{each}</option>
            ))}
          </select>
        </label>
      </div>
      {description && <p class="muted">{description}</p>}
      <LoadFailure error={error} />
      {version !== resolvedVersion && <Alert tone="warn">{t('agentsGet', resolvedVersion)}</Alert>}
      <Table
        columns={['tool', 'description', 'state', 'actions']}
        items={data.tools}
        empty="noTools"
        row={(tool) => (
          <tr key={tool.name}>
            <td>
              <code>{tool.name}</code>
            </td>
            <td class="long">{tool.description}</td>
            <td class="whole">{tool.enabled ? <Badge word="on" tone="good" /> : <Badge word="off" tone="warn" />}</td>
            <td class="actions">
              <Switch
                word={tool.enabled ? 'switchOff' : 'switchOn'}
                isOff={!data.mayWrite}
                route="switch-tool"
                params={{ ...id, version, tool: tool.name, enabled: String(!tool.enabled) }}
              />
            </td>
          </tr>
        )}
      />
    </>
  );
}

export function McpServers({ route }: { route: Route }) {
  const { namespace: tenant, name } = route;
  const [search, setSearch] = useState('');
  const { data, error } = useLive<McpEntry[]>('mcp-servers', { tenant });
  const entries = data
    ?.filter((server) => matches(search, server.name, server.resolvedVersion))
    .map((server) => ({ name: server.name, note: <small>{server.resolvedVersion}</small> }));
  return (
    <div class="split">
      <Sidebar title="mcp" route={route} entries={entries} empty="noMcpServers" search={search} onSearch={setSearch}>
        <LoadFailure error={error} />
      </Sidebar>
      <main>{name ? <McpServer key={name} id={{ tenant, name }} /> : <Empty word="chooseMcpServer" />}</main>
    </div>
  );
}
