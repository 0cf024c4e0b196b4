import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee } from '../referee.js';
import { CIPHER } from '../server.js';
import { pick, type Step } from '../steps.js';
import type { StoredText } from '../stored-text.js';
import { revisionOf, RevisionOrder, Watches } from '../watches.js';

export const LAYER = 'shared.properties';
const ENCRYPTED = 'cipher-aes-c.properties';
export const DOCUMENTS = [LAYER, 'a.properties', 'b.properties', ENCRYPTED];

/** Documents that are published, removed and watched. One is a layer of each app's merged config, and one is encrypted. */
export class Documents implements Feature {
  readonly name = 'documents';
  readonly needsPushes = true;
  readonly actions = {
    publish: (app: App, step: Step) => this.write(app, step, true),
    'publish again': (app: App, step: Step) => this.write(app, step, true),
    remove: (app: App, step: Step) => this.write(app, step, false),
    watch: (app: App, step: Step) => this.watches.start(app, pick(DOCUMENTS, step)),
    unwatch: (app: App, step: Step) => step.coin && this.watches.stop(app, pick(DOCUMENTS, step)),
  };
  private readonly texts: Map<string, StoredText>;
  private readonly order: RevisionOrder;
  private readonly watches: Watches<string | undefined>;

  constructor(private readonly referee: Referee) {
    this.texts = new Map(DOCUMENTS.map((dataId) => [dataId, referee.follow(dataId)]));
    this.order = new RevisionOrder(referee);
    this.watches = new Watches(
      referee,
      (app, dataId) => app.config.watchConfig(dataId),
      (app, dataId, content) => {
        referee.count('documents delivered');
        this.order.check(app, dataId, revisionOf(content));
      },
    );
  }

  setUp() {
    return { imports: [LAYER], options: { config: { cipher: CIPHER } } };
  }

  start(apps: readonly App[]) {
    for (const app of apps) {
      app.config.watch('rev').subscribe(() => this.order.check(app, 'the merged config', app.config.getNumber('rev')));
      this.watches.start(app, DOCUMENTS[1 + (app.index >> 1)]);
    }
  }

  *differencesOf(app: App) {
    const { server } = this.referee;
    yield* difference(`${app.name}'s merged rev`, app.config.getNumber('rev'), revisionOf(server.contentOf(LAYER)));
    yield* this.watches.differencesOf(app, (dataId) => server.contentOf(dataId));
  }

  private write(app: App, step: Step, isPublish: boolean) {
    const dataId = pick(DOCUMENTS, step);
    const text = this.texts.get(dataId)!;
    return text.inTurn((revision) => {
      const content = isPublish ? `${dataId === ENCRYPTED ? 'top-secret' : 'rev'}=${revision}` : undefined;
      if (step.coin && dataId !== ENCRYPTED) return text.byOperator(content);
      const send = () => (content ? app.config.publishConfig(dataId, content) : app.config.removeConfig(dataId));
      return text.byApp(app, content, send);
    });
  }
}
