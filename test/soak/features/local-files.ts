import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../support/cleanup.js';
import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee } from '../referee.js';
import type { Step } from '../steps.js';
import { RevisionOrder } from '../watches.js';

/** A local file that all apps read. Its saves go live whatever the state of Nacos. */
export class LocalFiles implements Feature {
  readonly name = 'local files';
  readonly actions = { save: (_: App, { coin }: Step) => this.save(coin) };
  private readonly path = join(tempDir(), 'local.properties');
  private saved = 0;

  constructor(private readonly referee: Referee) {
    this.save(false);
  }

  setUp() {
    return { options: { config: { files: [this.path] } } };
  }

  start(apps: readonly App[]) {
    const order = new RevisionOrder(this.referee);
    for (const app of apps) {
      app.config.watch('local').subscribe(() => {
        this.referee.count('saves delivered');
        order.check(app, 'the local file', app.config.getNumber('local'));
      });
    }
  }

  differencesOf(app: App) {
    return difference(`${app.name}'s local value`, app.config.getNumber('local'), this.saved);
  }

  /** Some editors write in place, and others replace the file. */
  private save(replaces: boolean) {
    this.saved = ++this.referee.revision;
    writeFileSync(replaces ? `${this.path}.new` : this.path, `local=${this.saved}`);
    if (replaces) renameSync(`${this.path}.new`, this.path);
  }
}
