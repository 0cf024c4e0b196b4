import { Get } from '@nestjs/common';
import { firstValueFrom } from 'rxjs';
import { CallContext, NacosHttpService, remote, ServiceClient } from '../../../lib/index.js';
import { eventually } from '../../support/wait.js';
import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import { type Referee, SETTLE_WITHIN_MS } from '../referee.js';
import { pick, type Step } from '../steps.js';
import { ECHO, type Echo, type Endpoint, type Providers } from './providers.js';

@ServiceClient(ECHO)
class EchoClient {
  @Get('echo')
  echo(): Promise<Echo> {
    return remote();
  }
}

type Way = (app: App) => Promise<Echo>;

const WAYS: Way[] = [
  ({ nest }) => nest.get(EchoClient).echo(),
  async ({ nest }) => (await firstValueFrom(nest.get(NacosHttpService).get<Echo>(`http://${ECHO}/echo`))).data,
  async ({ nest }) => (await nest.get(NacosHttpService).fetch(`http://${ECHO}/echo`)).json() as Promise<Echo>,
  async ({ naming }) => {
    const balancer = await naming.balancer(ECHO);
    const response = await balancer.call(
      ({ ip, port }, signal, headers) => fetch(`http://${ip}:${port}/echo`, { signal, headers }),
      { idempotent: true },
    );
    return response.json() as Promise<Echo>;
  },
];

/** The ports that a request may reach: those of its lane, or else those in no lane. */
function portsFor(lane: string | undefined, endpoints: Endpoint[] = []) {
  const portsIn = (name?: string) =>
    endpoints.filter((one) => one.healthy && one.lane === name).map(({ port }) => port);
  return portsIn(lane).length > 0 ? portsIn(lane) : portsIn(undefined);
}

/** Calls by name, in each way that there is, with and without a lane. */
export class Calls implements Feature {
  readonly name = 'calls';
  readonly actions = {
    call: (app: App, step: Step) => this.callDuringFaults(app, pick(WAYS, step), undefined),
    'call in a lane': (app: App, step: Step) => this.callDuringFaults(app, pick(WAYS, step), 'canary'),
    'break a provider': (app: App, { coin }: Step) => {
      this.providers.broken[coin ? 'add' : 'delete'](this.providers.ports[app.index]);
      this.hasBroken ||= coin;
    },
  };
  /** Since the world was last at rest. */
  private hasBroken = false;

  constructor(
    private readonly referee: Referee,
    private readonly providers: Providers,
  ) {}

  setUp() {
    const naming = {
      lanes: { header: 'x-lane', metadata: 'lane' },
      calls: { propagate: ['x-request-id'] },
      balancing: { ejectionMs: 100 },
    };
    return { options: { naming }, providers: [EchoClient] };
  }

  /** Each app reaches what the server lists now, once its ejections have ended. */
  async atRest(apps: readonly App[]) {
    this.providers.broken.clear();
    this.hasBroken = false;
    for (const app of apps) {
      for (const lane of [undefined, 'canary']) {
        const way = WAYS[++this.referee.revision % WAYS.length];
        await eventually(async () => {
          const ports = portsFor(lane, this.providers.listed());
          const outcome = await this.call(app, way, lane).catch(({ code }) => code);
          if (ports.length > 0 ? ports.includes(outcome) : outcome === 'NO_INSTANCE') return;
          throw new Error(`${app.name}'s call in the lane ${lane} gave ${outcome}, not one of [${ports.join()}]`);
        }, SETTLE_WITHIN_MS);
      }
    }
  }

  /** A fault of Nacos never fails a call, unless it leaves the app's own list with no instance for it. */
  private async callDuringFaults(app: App, way: Way, lane: string | undefined) {
    const { ports, withdrawn } = this.providers;
    // An app's calls know of its own deregistration before its list does.
    const hasNone = (endpoints?: Endpoint[]) =>
      portsFor(
        lane,
        endpoints?.filter(({ port }) => !withdrawn.has(app) || port !== ports[app.index]),
      ).length === 0;
    let hadNone = hasNone(this.providers.knownTo(app));
    const onList = (receiver: App, endpoints: Endpoint[]) => {
      hadNone ||= receiver === app && hasNone(endpoints);
    };
    this.providers.listeners.add(onList);
    try {
      await this.call(app, way, lane);
    } catch (error) {
      const hasNoInstance = (error as { code?: string }).code === 'NO_INSTANCE';
      if (!(hasNoInstance ? hadNone : this.hasBroken)) throw error;
      this.referee.count(hasNoInstance ? 'calls with no instance' : 'calls to broken providers');
    } finally {
      this.providers.listeners.delete(onList);
    }
  }

  /** Gives the port that answered. */
  private async call(app: App, way: Way, lane: string | undefined) {
    const requestId = `request-${++this.referee.revision}`;
    const headers = { 'x-request-id': requestId, ...(lane && { 'x-lane': lane }) };
    const echo = await app.nest.get(CallContext).run(headers, () => way(app));
    const complain = (what: string) => this.referee.complain(`${app.name}'s call ${what}: ${JSON.stringify(echo)}`);
    if (echo.requestId !== requestId || echo.lane !== lane) complain(`did not carry ${JSON.stringify(headers)}`);
    if (!lane && this.providers.ports.indexOf(echo.port) >= 2) complain('had no lane, and reached one');
    if (this.providers.longGone.has(echo.port)) complain('reached an app that left long ago');
    this.referee.count('calls answered');
    return echo.port;
  }
}
