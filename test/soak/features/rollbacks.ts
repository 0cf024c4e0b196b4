import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee } from '../referee.js';
import type { StoredText } from '../stored-text.js';
import { revisionOf } from '../watches.js';

const LIMITS = 'limits.properties';

/** An operator makes two edits, and an app undoes the second through `NacosAdmin`. */
export class Rollbacks implements Feature {
  readonly name = 'rollbacks';
  readonly needsPushes = true;
  readonly actions = { 'roll back': (app: App) => this.text.inTurn((revision) => this.rollBack(app, revision)) };
  private readonly text: StoredText;

  constructor(private readonly referee: Referee) {
    this.text = referee.follow(LIMITS);
  }

  setUp() {
    return { imports: [LIMITS] };
  }

  differencesOf(app: App) {
    return difference(`${app.name}'s limit`, app.config.getNumber('limit'), revisionOf(this.text.read()));
  }

  private async rollBack(app: App, revision: number) {
    const good = `limit=${revision}`;
    await this.text.byOperator(good);
    await this.text.byOperator(`limit=${++this.referee.revision}`);
    if (await this.text.byApp(app, good, () => app.admin.rollback(LIMITS))) this.referee.count('rollbacks');
  }
}
