import type { Observable, Subscription } from 'rxjs';
import { difference, type Referee } from './referee.js';
import type { App } from './app.js';

interface Watch<T> {
  subscription?: Subscription;
  last?: { value: T };
}

/** The watches of one kind in all apps, and the last value of each. No value may come twice in a row. */
export class Watches<T> {
  private readonly byApp = new Map<App, Map<string, Watch<T>>>();

  constructor(
    private readonly referee: Referee,
    private readonly open: (app: App, subject: string) => Observable<T>,
    private readonly check?: (app: App, subject: string, value: T) => void,
  ) {}

  start(app: App, subject: string) {
    if (this.of(app).has(subject)) return;
    const watch: Watch<T> = {};
    this.of(app).set(subject, watch);
    watch.subscription = this.open(app, subject).subscribe({
      next: (value) => {
        const isRepeat = watch.last && JSON.stringify(watch.last.value) === JSON.stringify(value);
        if (isRepeat) this.referee.complain(`${app.name} got ${subject} twice: ${JSON.stringify(value)}`);
        watch.last = { value };
        this.check?.(app, subject, value);
      },
      error: (error) => {
        if (!this.referee.isRefusal(error)) this.referee.complain(`${app.name}'s watch of ${subject} failed: ${error}`);
        this.of(app).delete(subject);
      },
    });
  }

  stop(app: App, subject: string) {
    this.of(app).get(subject)?.subscription?.unsubscribe();
    this.of(app).delete(subject);
  }

  stopAll() {
    for (const [app, watches] of this.byApp) for (const subject of watches.keys()) this.stop(app, subject);
  }

  of(app: App) {
    if (!this.byApp.has(app)) this.byApp.set(app, new Map());
    return this.byApp.get(app)!;
  }

  *differencesOf(app: App, truthOf: (subject: string) => unknown, summarize = (value: T): unknown => value) {
    for (const [subject, { last }] of this.of(app)) {
      yield* difference(`${app.name}'s watch of ${subject}`, last ? summarize(last.value) : 'silent', truthOf(subject));
    }
  }
}

/** Revisions only rise, and a removed one never returns, not even to a new watcher from a saved copy. */
export class RevisionOrder {
  private readonly floors = new Map<string, { revision: number; removed: boolean }>();

  constructor(private readonly referee: Referee) {}

  check(app: App, subject: string, revision: number | undefined) {
    const id = `${app.name} ${subject}`;
    const floor = this.floors.get(id) ?? { revision: 0, removed: false };
    if (revision !== undefined && revision < floor.revision + Number(floor.removed)) {
      this.referee.complain(`${app.name} saw revision ${revision} of ${subject} after ${JSON.stringify(floor)}`);
    }
    this.floors.set(id, { revision: revision ?? floor.revision, removed: revision === undefined });
  }
}

/** The number at the end of the first line. */
export function revisionOf(content: string | undefined) {
  return content === undefined ? undefined : Number(/\d+$/m.exec(content)![0]);
}
