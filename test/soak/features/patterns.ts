import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import type { Referee } from '../referee.js';
import { pick, type Step } from '../steps.js';
import { Watches } from '../watches.js';
import { DOCUMENTS } from './documents.js';
import { SERVICES } from './instances.js';
import { ECHO } from './providers.js';

/** The first is sent as it is. The second is sent as `*.properties`, and the client filters the names. */
const OF_DOCUMENTS = ['a.*', '*h*.properties'];
const OF_SERVICES = '*o*';
const PATTERNS = [...OF_DOCUMENTS, OF_SERVICES];

/** Watches of dataIds and of services by pattern, which only gRPC has. */
export class Patterns implements Feature {
  readonly name = 'patterns';
  readonly needsGrpc = true;
  readonly actions = {
    watch: (app: App, step: Step) => this.watches.start(app, pick(PATTERNS, step)),
    'watch services': (app: App) => this.watches.start(app, OF_SERVICES),
    unwatch: (app: App, step: Step) => this.watches.stop(app, pick(PATTERNS, step)),
  };
  private readonly watches: Watches<readonly string[]>;

  constructor(private readonly referee: Referee) {
    this.watches = new Watches(
      referee,
      (app, pattern) =>
        pattern === OF_SERVICES ? app.naming.watchServices(pattern) : app.config.watchDataIds(pattern),
      () => referee.count('name lists delivered'),
    );
  }

  differencesOf(app: App) {
    return this.watches.differencesOf(app, (pattern) => this.namesOf(pattern, app).toSorted());
  }

  private namesOf(pattern: string, app: App) {
    const { server } = this.referee;
    if (pattern === OF_SERVICES) return [...SERVICES, ECHO].filter((service) => this.isListed(service, app));
    const matcher = new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`);
    return DOCUMENTS.filter((dataId) => matcher.test(dataId) && server.contentOf(dataId) !== undefined);
  }

  /** To a client, a service with only offline instances looks the same as one with none. So either answer is right. */
  private isListed(service: string, app: App) {
    const instances = this.referee.server.instances(service);
    if (instances.some(({ enabled }) => enabled)) return true;
    return instances.length > 0 && this.watches.of(app).get(OF_SERVICES)?.last?.value.includes(service);
  }
}
