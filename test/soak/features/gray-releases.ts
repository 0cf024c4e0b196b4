import { type App, SHARED_IP } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee } from '../referee.js';
import { pick, type Step } from '../steps.js';
import type { StoredText } from '../stored-text.js';
import { revisionOf, RevisionOrder } from '../watches.js';

export const GRAY = 'gray.properties';

const BASE = { name: 'base', client: {}, rule: {}, mark: undefined };
const BETA = { name: 'beta', client: { clientIp: SHARED_IP }, rule: { betaIps: [SHARED_IP] }, mark: 'beta' };
const TAG = { name: 'tag', client: { tag: 'canary' }, rule: { tag: 'canary' }, mark: 'tag:canary' };
const VERSIONS = [BASE, BETA, TAG];
/** By the index of the app, what it gets while that exists. */
const AUDIENCES = [TAG, BETA, BETA, BASE];

type Version = (typeof VERSIONS)[number];

/** A layer with a base, a beta and a tagged variant. The text of each says which one it is. */
export class GrayReleases implements Feature {
  readonly name = 'gray releases';
  readonly needsPushes = true;
  readonly actions = {
    publish: (app: App, step: Step) => this.publish(app, pick(VERSIONS, step)),
    'publish again': (app: App, step: Step) => this.publish(app, pick(VERSIONS, step)),
    stop: (app: App, { coin }: Step) => this.stop(app, coin ? BETA : TAG),
  };
  private readonly texts = new Map<Version, StoredText>();

  constructor(private readonly referee: Referee) {
    for (const version of VERSIONS) {
      const read = () => {
        const content = referee.server.contentOf(GRAY, version.client);
        return content?.includes(version.name) ? content : undefined;
      };
      this.texts.set(version, referee.follow(GRAY, read));
    }
  }

  setUp() {
    return { imports: [GRAY] };
  }

  async start(apps: readonly App[]) {
    await this.texts.get(BASE)!.byOperator('gray=base-0');
    const order = new RevisionOrder(this.referee);
    for (const app of apps) {
      app.config.watch('gray').subscribe(() => {
        const value = app.config.getString('gray');
        if (value === undefined) return;
        const version = [BASE, AUDIENCES[app.index]].find(({ name }) => value.startsWith(name));
        if (!version) return this.referee.complain(`${app.name} got ${value}, which is for others`);
        if (version !== BASE) this.referee.count('variants delivered');
        order.check(app, `the ${version.name} of ${GRAY}`, revisionOf(value));
      });
    }
  }

  differencesOf(app: App) {
    const content = this.referee.server.contentOf(GRAY, AUDIENCES[app.index].client);
    const expected = [content, VERSIONS.find(({ name }) => content?.includes(name))?.mark];
    const actual = [`gray=${app.config.getString('gray')}`, app.config.explain('gray')?.variant];
    return difference(`${app.name}'s gray value`, actual, expected);
  }

  private publish(app: App, version: Version) {
    const text = this.texts.get(version)!;
    return text.inTurn((revision) => {
      const content = `gray=${version.name}-${revision}`;
      return text.byApp(app, content, () => app.config.publishConfig(GRAY, content, version.rule));
    });
  }

  private stop(app: App, version: Version) {
    const text = this.texts.get(version)!;
    return text.inTurn(() =>
      text.byApp(app, undefined, () => app.admin.stopGray(GRAY, version === TAG ? TAG.rule : {})),
    );
  }
}
