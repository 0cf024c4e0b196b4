import { useState } from 'preact/hooks';
import type { ServiceEntry } from '../../embedded/console/views.js';
import { useLive } from '../api.js';
import { t } from '../language.js';
import { linkTo, type Route } from '../route.js';
import { compareNames, matches } from '../text.js';
import { Empty } from '../widgets/messages.js';
import { Search } from '../widgets/search.js';
import { usePaged } from '../widgets/table.js';
import { Availability } from './services.js';

// The style sheet gives the boxes these sizes.
const BOX_HEIGHT = 30;
const ROW_HEIGHT = 40;
const HEADING_HEIGHT = 32;

interface Edge {
  readonly app: string;
  /** The service's name, with its group unless that is the default. */
  readonly label: string;
  readonly service: ServiceEntry;
}

function edgesOf(services: readonly ServiceEntry[]): Edge[] {
  return services
    .flatMap((service) => {
      const label = service.group === 'DEFAULT_GROUP' ? service.name : `${service.group}@@${service.name}`;
      return service.subscribers.map((app) => ({ app, label, service }));
    })
    .sort((a, b) => compareNames(a.app, b.app) || compareNames(a.label, b.label));
}

function middleOf(row: number): number {
  return HEADING_HEIGHT + row * ROW_HEIGHT + BOX_HEIGHT / 2;
}

/** The picture is 2 wide, and is stretched to the gap between the boxes. The style sheet draws the heads. */
function arrow(fromRow: number, toRow: number): string {
  const [from, to] = [middleOf(fromRow), middleOf(toRow)];
  return `M0 ${from} C1 ${from} 1 ${to} 2 ${to}`;
}

/** Apps on the left, and services on the right. Pointing at a box, or giving it the focus, picks out its arrows. */
function Picture({
  edges,
  route,
  onChoose,
}: {
  edges: readonly Edge[];
  route: Route;
  onChoose: (app: string) => void;
}) {
  const [picked, setPicked] = useState<{ app?: string; label?: string }>({});
  const apps = [...new Set(edges.map(({ app }) => app))];
  // In the order in which the apps name them, so that few arrows cross.
  const services = new Map(edges.map(({ label, service }) => [label, service]));
  const labels = [...services.keys()];
  const height = HEADING_HEIGHT + Math.max(apps.length, labels.length) * ROW_HEIGHT;
  const picking = (box: typeof picked) => {
    const [pick, drop] = [() => setPicked(box), () => setPicked({})];
    return { onMouseEnter: pick, onFocus: pick, onMouseLeave: drop, onBlur: drop };
  };
  const isPicked = ({ app, label }: Edge): boolean => app === picked.app || label === picked.label;

  return (
    <div class={`picture ${edges.some(isPicked) ? 'picking' : ''}`}>
      <svg
        viewBox={`0 0 2 ${height}`}
        preserveAspectRatio="none"
        height={height}
        role="group"
        aria-label={t('subscriptions')}
      >
        {edges.map((edge) => (
          <path
            class={isPicked(edge) ? 'picked' : ''}
            d={arrow(apps.indexOf(edge.app), labels.indexOf(edge.label))}
            role="img"
            aria-label={`${edge.app} → ${edge.label}`}
          />
        ))}
      </svg>
      <section>
        <h2>{t('apps')}</h2>
        {apps.map((app) => (
          <button key={app} class="box" title={app} onClick={() => onChoose(app)} {...picking({ app })}>
            <span>{app}</span>
          </button>
        ))}
      </section>
      <section>
        <h2>{t('services')}</h2>
        {Array.from(services, ([label, service]) => (
          <a
            key={label}
            class="box"
            title={label}
            href={linkTo({ ...route, ...service, view: 'services' })}
            {...picking({ label })}
          >
            <span>{label}</span> <Availability {...service} />
          </a>
        ))}
      </section>
    </div>
  );
}

/** Which app subscribes to which service. */
export function Subscriptions({ route }: { route: Route }) {
  const [search, setSearch] = useState('');
  const { data } = useLive<ServiceEntry[]>('services', { tenant: route.namespace });
  const [edges, more] = usePaged(edgesOf(data ?? []).filter(({ app, label }) => matches(search, app, label)));
  return (
    <main class="subscriptions">
      <Search value={search} onSearch={setSearch} />
      {data && edges.length === 0 && <Empty word={search ? 'noMatch' : 'noSubscriptions'} />}
      <div class="scroll">
        {edges.length > 0 && (
          <Picture edges={edges} route={route} onChoose={(app) => setSearch(app === search ? '' : app)} />
        )}
        {more}
      </div>
    </main>
  );
}
