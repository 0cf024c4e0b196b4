import { setTimeout as delay } from 'node:timers/promises';
import { hasCode } from '../../../lib/common/nacos.error.js';
import type { RolloutOptions, RolloutResult } from '../../../lib/index.js';
import { eventually } from '../../support/wait.js';
import { type App, IDENTITIES } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee, SETTLE_WITHIN_MS } from '../referee.js';
import { pick, type Step } from '../steps.js';
import { ROLLED, type Visitors } from '../visitors.js';
import { revisionOf } from '../watches.js';
import { findAcknowledgements, VALUE } from './acknowledgements.js';

const LOOK_EVERY_MS = 5;
const SLOW_APP_MS = 300;
const MAX_TRIES = 3;
/** The processes reject a `bad` text. They apply one that `fails the check`, and neither may get past the first step. */
const KINDS = ['good', 'bad', 'good', 'fails the check', 'interrupted'] as const;
const STEPS = [[1], [1, '50%'], [1, '100%']];

type Kind = (typeof KINDS)[number];
type Ending = { outcome: RolloutResult['outcome'] | 'an error'; reason?: string };

/** What the model knows of one rollout. A process is known as `appName at address`. */
interface Run {
  readonly title: string;
  readonly content: string;
  readonly mayPass: boolean;
  /** The processes that the rollout cannot have missed. Nacos does not tell it of one that is cut off all the time. */
  readonly known: Set<string>;
  /** The addresses that it has said are in its first step. */
  readonly firstStep: Set<string>;
  /** The addresses of the apps that got its text. */
  readonly reached: Set<string>;
  hasReported: boolean;
}

function nameProcess({ appName, address }: { appName?: string; address: string }) {
  return `${appName} at ${address}`;
}

/** An app rolls a text out to all apps and visitors, one rollout at a time. */
export class Rollouts implements Feature {
  readonly name = 'rollouts';
  readonly needsPushes = true;
  readonly actions = {
    'roll out': (app: App, step: Step) => this.rollOutDuringFaults(app, step),
    'start or close a visitor': (app: App) => this.visitors.startOrClose(app, true),
  };
  private apps: readonly App[] = [];
  private base = 'rolled.rev=0\nrolled.size=0';
  /** Since the world was last at rest. A text can reach an app after its rollout has ended. */
  private runs: Run[] = [];
  private current?: Run;

  constructor(
    private readonly referee: Referee,
    private readonly visitors: Visitors,
  ) {}

  async setUp(index: number) {
    if (index === 0) await this.referee.server.write(ROLLED, this.base);
    const afterRead = async (content: string) => {
      const run = this.runs.find((each) => each.content === content);
      run?.reached.add(IDENTITIES[index].clientIp);
      // One app is slow to apply each text, so that a rollout which does not wait for it is found out.
      if (run && revisionOf(content)! % IDENTITIES.length === index) await delay(SLOW_APP_MS);
      return content;
    };
    return { imports: [ROLLED], options: { config: { filters: [{ afterRead }] } } };
  }

  start(apps: readonly App[]) {
    this.apps = apps;
    // From now on, an edit must keep it a number.
    for (const app of apps) app.config.getNumber('rolled.size');
  }

  /** Until its first report, a rollout may miss any process that the server does not list for a moment. */
  checkServer() {
    if (!this.current || this.current.hasReported) return;
    const listed = this.listProcesses();
    for (const name of this.current.known) if (!listed.includes(name)) this.current.known.delete(name);
  }

  *differencesOf(app: App) {
    const content = this.referee.server.contentOf(ROLLED, { clientIp: IDENTITIES[app.index].clientIp });
    if (content?.includes(VALUE)) return;
    yield* difference(`${app.name}'s rolled revision`, app.config.getNumber('rolled.rev'), revisionOf(content));
  }

  /** With no fault, a good text must be promoted, and any other must be stopped. */
  async atRest(apps: readonly App[]) {
    await this.visitors.closeAll();
    await eventually(async () => {
      await this.referee.server.refresh();
      const lists = await Promise.all(apps.map(({ admin }) => admin.acknowledgements(ROLLED)));
      return [this.listProcesses(), ...lists].every(({ length }) => length === apps.length);
    }, SETTLE_WITHIN_MS);
    const choice = ++this.referee.revision;
    const kind = KINDS[choice % (KINDS.length - 1)];
    const options = { steps: STEPS[choice % STEPS.length], timeoutMs: SETTLE_WITHIN_MS };
    const rollOut = () => this.rollOut(apps[(choice >> 2) % apps.length], kind, options);
    let ending = await rollOut();
    // On a busy machine, a request can miss its short timeout with no fault.
    for (let tries = 1; tries < MAX_TRIES && /no answer within/.test(ending.reason ?? ''); tries++) {
      this.referee.count('rollouts that timed out at rest');
      ending = await rollOut();
    }
    if (ending.outcome !== (kind === 'good' ? 'promoted' : 'stopped')) {
      this.referee.complain(`with no fault, the rollout (${kind}) ended as ${ending.outcome}: ${ending.reason}`);
    }
    for (const run of this.runs.splice(0)) this.checkReach(run);
  }

  private async rollOutDuringFaults(app: App, step: Step) {
    if (this.current) return;
    const { slowness } = this.referee.server;
    const kind = pick(KINDS, step);
    await this.rollOut(app, kind, {
      steps: kind === 'good' && step.choice % 4 === 0 ? undefined : pick(STEPS, step),
      // The longer one outlasts most faults.
      timeoutMs: (step.coin ? 500 : 4000) * slowness,
      signal: kind === 'interrupted' ? AbortSignal.timeout((step.choice % 700) * slowness) : undefined,
    });
  }

  private async rollOut(app: App, kind: Kind, options: RolloutOptions) {
    const revision = ++this.referee.revision;
    const run: Run = {
      title: `the rollout of revision ${revision} (${kind}) by ${app.name}`,
      content: `rolled.rev=${revision}\nrolled.size=${kind === 'bad' ? `${VALUE}-` : ''}${revision}`,
      mayPass: kind === 'good' || kind === 'interrupted',
      known: new Set(this.listProcesses()),
      firstStep: new Set(),
      reached: new Set(),
      hasReported: false,
    };
    this.runs.push((this.current = run));
    const timer = setInterval(() => this.checkServer(), LOOK_EVERY_MS);
    try {
      const ending = await this.send(app, run, { ...options, check: () => kind !== 'fails the check' });
      this.referee.count(`rollouts that ended as ${ending.outcome}`);
      if (ending.outcome === 'promoted') this.checkAllRunIt(run);
      // A request that got no answer may still arrive.
      await eventually(() => !app.proxy.isPaused, Infinity);
      await this.referee.server.untilIdle();
      await this.checkWhatIsLeft(run, ending);
      return ending;
    } finally {
      clearInterval(timer);
      this.current = undefined;
    }
  }

  private async send(app: App, run: Run, options: RolloutOptions): Promise<Ending> {
    const onProgress: RolloutOptions['onProgress'] = ({ step, phase, processes }) => {
      run.hasReported = true;
      for (const each of processes) {
        run.known.add(nameProcess(each));
        if (step === 1 && phase === 'apply') run.firstStep.add(each.address);
      }
    };
    try {
      return await app.admin.rollout(ROLLED, run.content, { ...options, bakeMs: 50, onProgress });
    } catch (error) {
      // After a restart, Nacos lists none of the processes, or so few that the first step would hold them all.
      const listsTooFew = hasCode(error, 'INVALID_ARGUMENT') && /would hold all/.test(String(error));
      if (!listsTooFew) this.referee.allow(error, 'NO_INSTANCE');
      return { outcome: 'an error', reason: String(error) };
    }
  }

  private checkAllRunIt({ title, content, known }: Run) {
    const apps = this.apps.map(({ index, config }) => ({ ...IDENTITIES[index], config }));
    const visitors = [...this.visitors.live.values()].map((each) => ({ ...each, config: each.client.config }));
    for (const { appName, clientIp: address, config } of [...apps, ...visitors]) {
      const [name, revision] = [nameProcess({ appName, address }), config.getNumber('rolled.rev')];
      if (!known.has(name)) this.referee.count('processes that a rollout could not know');
      else if (revision !== revisionOf(content)) this.referee.complain(`${title} passed, yet ${name} runs ${revision}`);
    }
  }

  private async checkWhatIsLeft({ title, content, mayPass }: Run, { outcome, reason = '' }: Ending) {
    const { server } = this.referee;
    const complain = (what: string) => this.referee.complain(`${title} ended as ${outcome}, yet ${what}. ${reason}`);
    await server.refresh();
    const base = server.contentOf(ROLLED)!;
    const mustBe = { promoted: content, unconfirmed: content, stopped: this.base, 'an error': undefined }[outcome];
    const possible = mayPass ? [this.base, content] : [this.base];
    if (!possible.includes(base) || base !== (mustBe ?? base)) complain(`the base is revision ${revisionOf(base)}`);
    if (base === content && /taken back/.test(reason)) complain('its text is the base');
    if (reason.includes(VALUE)) complain('its reason holds a value');
    this.base = base;

    if (!(await server.hasBeta(ROLLED))) return;
    if (outcome === 'an error' && /beta may still be in force/.test(reason)) this.referee.count('betas left, and said');
    else complain('its beta is left');
    await server.stopBeta(ROLLED);
  }

  /** A first step has one address. If the rollout failed before it could name one of the apps, any one will do. */
  private checkReach({ title, mayPass, firstStep, reached }: Run) {
    if (mayPass) return;
    const isNamed = IDENTITIES.some(({ clientIp }) => firstStep.has(clientIp));
    if (reached.size > 1 || (isNamed && [...reached].some((address) => !firstStep.has(address)))) {
      this.referee.complain(`${title} reached ${[...reached].join()}, and its step was ${[...firstStep].join()}`);
    }
    if (reached.size === 1) this.referee.count('bad texts kept to their step');
  }

  private listProcesses() {
    return findAcknowledgements(this.referee.server, ROLLED).map(nameProcess);
  }
}
