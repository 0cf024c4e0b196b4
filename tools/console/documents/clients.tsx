import type { ClientState, ClientView } from '../../embedded/console/views.js';
import { t, type Word } from '../language.js';
import { addressOf, compareNames } from '../text.js';
import { Button } from '../widgets/forms.js';
import { Badge, type Tone } from '../widgets/messages.js';
import { Table, Version } from '../widgets/table.js';
import { describeVariant } from './changes.js';
import type { DocumentProps } from './review.js';

const MAX_REASONS_SHOWN = 3;

/** Those that need a look come first. */
const STATES = new Map<ClientState, { word: Word; tone: Tone }>([
  ['rejected', { word: 'rejected', tone: 'bad' }],
  ['restart-needed', { word: 'restartNeeded', tone: 'warn' }],
  ['behind', { word: 'behind', tone: 'warn' }],
  ['pinned', { word: 'pinned', tone: '' }],
  ['received', { word: 'received', tone: '' }],
  ['applied', { word: 'applied', tone: 'good' }],
]);

function sortClients(clients: readonly ClientView[]): ClientView[] {
  const order = [...STATES.keys()];
  return clients.toSorted(
    (a, b) => order.indexOf(a.state) - order.indexOf(b.state) || compareNames(a.appName ?? '', b.appName ?? ''),
  );
}

/** Which client holds which version, and what it did with it. */
export function Clients({ document: { clients, variants } }: DocumentProps) {
  return (
    <>
      <Table
        columns={['app', 'address', 'version', 'state', 'reason']}
        items={sortClients(clients)}
        empty="noClients"
        row={(client) => {
          const variant = variants.find(({ name }) => name === client.variant);
          return (
            <tr>
              <td>{client.appName ?? '–'}</td>
              <td class="whole">{addressOf(client)}</td>
              <td>
                <Version md5={client.md5} /> {variant && <span class="badge">{describeVariant(variant)}</span>}
              </td>
              <td class="whole">
                <Badge {...STATES.get(client.state)!} />
              </td>
              <td class="long">{client.reason}</td>
            </tr>
          );
        }}
      />
      {clients.some(({ state }) => state === 'received') && <small>{t('receivedHint')}</small>}
    </>
  );
}

/** What the clients have done with the user's last write. It follows their answers. */
export function Outcome({ clients, onClose }: { clients: readonly ClientView[]; onClose: () => void }) {
  const counts = Array.from(STATES, ([state, look]) => ({
    ...look,
    count: clients.filter((client) => client.state === state).length,
  })).filter(({ count }) => count > 0);
  // Replicas give the same reason.
  const reasons = new Set(
    sortClients(clients).flatMap(({ appName, ip, reason }) => (reason ? `${appName ?? ip}: ${reason}` : [])),
  );
  return (
    <section class="outcome" aria-label={t('outcome')} aria-live="polite">
      <div class="row">
        <p class="grow">
          {t(clients.length > 0 ? 'outcome' : 'noClientGets')}{' '}
          {counts.map(({ word, tone, count }) => (
            <span class={`badge ${tone}`}>{`${t(word)} ${count}`}</span>
          ))}
        </p>
        <Button word="close" onClick={onClose} />
      </div>
      {[...reasons].slice(0, MAX_REASONS_SHOWN).map((reason) => (
        <p class="muted">{reason}</p>
      ))}
    </section>
  );
}
