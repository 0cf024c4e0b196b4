import { createHash } from 'node:crypto';
import { type Acknowledgement, ConfigManager } from '../../../lib/index.js';
import { eventually } from '../../support/wait.js';
import { type App, IDENTITIES } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee, SETTLE_WITHIN_MS } from '../referee.js';
import type { SoakServer } from '../server.js';
import type { Step } from '../steps.js';
import type { StoredText } from '../stored-text.js';
import { ROLLED, type Visitors } from '../visitors.js';
import { revisionOf } from '../watches.js';
import { LAYER } from './documents.js';
import { GRAY } from './gray-releases.js';
import { DAMAGED, DATABASE, SECRET } from './secrets.js';

const ACKED = 'acked.properties';
const DOCUMENTS = [ACKED, LAYER, GRAY, DATABASE, ROLLED];
/** It is in each value that is rejected or needs a restart. No reason may hold it. */
export const VALUE = 'hush';
const FIRST_HOST = `${VALUE}-first`;

type Edit = 'good' | 'bad' | 'new host';

/** What the server holds now. Those of processes that have closed are left out. */
export function findAcknowledgements(server: SoakServer, dataId: string) {
  return server
    .instances(`${server.namespace}/DEFAULT_GROUP/${dataId}`, 'nacos-nest-acks')
    .filter(({ metadata }) => metadata.mode !== 'closed')
    .map(({ metadata }) => ({ md5: '', ...metadata }) as Acknowledgement);
}

function hash(content: string | undefined) {
  return content === undefined ? '' : createHash('md5').update(content).digest('hex');
}

function summarize({ appName, address, md5, variant, state }: Acknowledgement) {
  return `${appName} at ${address}: ${state} ${variant ?? 'base'} ${md5}`;
}

/** Each app tells what it did with each layer. The edits of one layer are good, are rejected, or need a restart. */
export class Acknowledgements implements Feature {
  readonly name = 'acknowledgements';
  readonly needsPushes = true;
  readonly actions = {
    edit: () => this.edit('good'),
    'edit badly': (_: App, { coin }: Step) => this.edit(coin ? 'bad' : 'new host'),
    'start or close a visitor': (app: App, { choice }: Step) => this.visitors.startOrClose(app, choice % 4 > 0),
  };
  private readonly text: StoredText;

  constructor(
    private readonly referee: Referee,
    private readonly visitors: Visitors,
  ) {
    this.text = referee.follow(ACKED);
  }

  async setUp(index: number) {
    if (index === 0) await this.edit('good');
    const useFactory = (config: ConfigManager) => config.getString('acked.host');
    const providers = [{ provide: 'the host at the start', inject: [ConfigManager], useFactory }];
    return { imports: [ACKED], options: { config: { acknowledge: true } }, providers };
  }

  start(apps: readonly App[]) {
    // From now on, an edit must keep it a number.
    for (const app of apps) app.config.getNumber('acked.size');
  }

  checkServer() {
    for (const dataId of DOCUMENTS) this.checkReasons(findAcknowledgements(this.referee.server, dataId));
  }

  *differencesOf(app: App) {
    const content = this.text.read();
    const isApplied = app.config.getNumber('acked.rev') === revisionOf(content);
    yield* difference(`that ${app.name} runs ${ACKED}`, isApplied, !content?.includes(`size=${VALUE}`));
    const { appName, clientIp } = IDENTITIES[app.index];
    for (const dataId of DOCUMENTS) {
      const all = findAcknowledgements(this.referee.server, dataId);
      const own = all.filter((each) => each.appName === appName && each.address === clientIp);
      const subject = `${app.name}'s acknowledgement of ${dataId}`;
      yield* difference(subject, own.map(summarize), [this.expect(app, dataId)]);
    }
  }

  async atRest(apps: readonly App[]) {
    await this.checkLists(apps);
    await this.visitors.closeAll();
    // A problem keeps every app degraded, which would hide a status that is wrongly up.
    await this.edit('good');
    await this.checkLists(apps);
  }

  /** `admin.acknowledgements` must list the live processes that acknowledge, and no others. */
  private async checkLists(apps: readonly App[]) {
    const { server } = this.referee;
    const { admin } = apps[++this.referee.revision % apps.length];
    for (const dataId of DOCUMENTS) {
      const listed = await eventually(async () => {
        await server.refresh();
        const all = await admin.acknowledgements(dataId);
        const expected = [...apps.map((app) => this.expect(app, dataId)), ...this.expectOfVisitors(dataId)];
        const [wrong] = difference(`the list for ${dataId}`, all.map(summarize).sort(), expected.sort());
        if (wrong) throw new Error(wrong);
        return all;
      }, SETTLE_WITHIN_MS);
      this.checkReasons(listed);
      for (const { state, reason } of listed) {
        this.referee.count(`acknowledged as ${state}`);
        if (dataId !== ACKED || state === 'applied') continue;
        const key = state === 'rejected' ? 'acked.size' : 'acked.host';
        if (!reason?.includes(key)) this.referee.complain(`the reason for ${state} does not name ${key}: ${reason}`);
      }
    }
  }

  private checkReasons(acknowledgements: readonly Acknowledgement[]) {
    for (const { reason = '' } of acknowledgements) {
      if (reason.includes(VALUE) || SECRET.test(reason)) this.referee.complain(`a reason holds a value: ${reason}`);
    }
  }

  /** For the text that the server gives this app. */
  private expect(app: App, dataId: string) {
    const { appName, ...identity } = IDENTITIES[app.index];
    const content = this.referee.server.contentOf(dataId, identity);
    const isBeta = dataId === GRAY ? content?.includes('beta') : content !== this.referee.server.contentOf(dataId);
    const variant = content?.startsWith('gray=tag') ? 'tag:canary' : isBeta ? 'beta' : undefined;
    const state = this.proveState(app, dataId, content);
    return summarize({ appName, address: identity.clientIp, md5: hash(content), variant, state });
  }

  /** By the values that the app runs on, and not by what its status says. */
  private proveState({ config }: App, dataId: string, content: string | undefined): Acknowledgement['state'] {
    if (dataId === DATABASE) return content?.includes(DAMAGED) ? 'rejected' : 'applied';
    const revisionKey = { [ACKED]: 'acked.rev', [ROLLED]: 'rolled.rev', [LAYER]: 'rev' }[dataId];
    if (revisionKey && config.getNumber(revisionKey) !== revisionOf(content)) return 'rejected';
    return dataId === ACKED && config.getString('acked.host') !== FIRST_HOST ? 'restart-needed' : 'applied';
  }

  private *expectOfVisitors(dataId: string) {
    const content = this.referee.server.contentOf(dataId);
    for (const { client, appName, clientIp, acknowledges } of dataId === ROLLED ? this.visitors.live.values() : []) {
      const state = client.config.getNumber('rolled.rev') === revisionOf(content) ? 'applied' : 'rejected';
      if (acknowledges) yield summarize({ appName, address: clientIp, md5: hash(content), state });
    }
  }

  private edit(kind: Edit) {
    return this.text.inTurn((rev) => {
      const size = kind === 'bad' ? `${VALUE}-${rev}` : rev;
      const host = kind === 'new host' ? `${VALUE}-${rev}` : FIRST_HOST;
      return this.text.byOperator(`acked.rev=${rev}\nacked.size=${size}\nacked.host=${host}`);
    });
  }
}
