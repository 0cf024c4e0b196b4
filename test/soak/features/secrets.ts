import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { type Refreshable, refreshable } from '../../../lib/index.js';
import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee } from '../referee.js';
import type { Step } from '../steps.js';
import type { StoredText } from '../stored-text.js';
import { revisionOf, RevisionOrder } from '../watches.js';

/** It is in each decrypted value and each password. No log line, status or saved file may hold it. */
export const SECRET = /top-secret|app-password/;

export const DATABASE = 'db.properties';
const POOL = Symbol('pool');
export const DAMAGED = 'damaged';

interface Settings {
  rev?: number;
  password?: string;
}

async function decrypt(ciphertext: string) {
  await delay(Number(ciphertext) % 20 || 0);
  if (ciphertext === DAMAGED) throw new Error('It cannot be decrypted.');
  return `top-secret-${ciphertext}`;
}

/** A password that rotates as an `ENC(…)` value, and a `refreshable` pool that is built from it. */
export class Secrets implements Feature {
  readonly name = 'secrets';
  readonly needsPushes = true;
  readonly actions = {
    rotate: (_: App, { choice }: Step) => this.rotate(choice % 5 === 0),
    use: (app: App) => this.checkPool(app),
  };
  private readonly text: StoredText;
  /** By the index of the app, the pools that have not been disposed of. */
  private readonly openPools: Set<Settings>[] = [];

  constructor(private readonly referee: Referee) {
    this.text = referee.follow(DATABASE);
  }

  async setUp(index: number) {
    if (index === 0) await this.rotate(false);
    const open = (this.openPools[index] = new Set());
    let tries = 0;
    const pool = refreshable({
      provide: POOL,
      prefix: 'db',
      graceMs: 50,
      create: async (settings: Settings) => {
        await delay(++tries % 20);
        if (tries % 25 === 0) throw new Error(`The database did not take ${settings.password}.`);
        const created = { ...settings, rev: Number(settings.rev) };
        open.add(created);
        this.referee.count('pools built');
        return created;
      },
      dispose: (old: Settings) => {
        if (!open.delete(old)) this.referee.complain(`app ${index} disposed of a pool twice`);
      },
    });
    return { imports: [DATABASE], options: { config: { decrypt } }, providers: [pool] };
  }

  start(apps: readonly App[]) {
    const order = new RevisionOrder(this.referee);
    for (const app of apps) {
      app.config.watch('db').subscribe(() => {
        const settings = { rev: app.config.getNumber('db.rev'), password: app.config.getString('db.password') };
        order.check(app, DATABASE, settings.rev);
        this.checkWhole(`${app.name}'s settings`, settings);
      });
    }
  }

  *differencesOf(app: App) {
    const content = this.text.read();
    if (content?.includes(DAMAGED)) {
      const isReported = app.status.summary().problems.some(({ kind }) => kind === 'rejected-edit');
      if (!isReported) yield `${app.name} has not rejected revision ${revisionOf(content)} of ${DATABASE}`;
    } else {
      yield* difference(`the revision of ${app.name}'s pool`, poolOf(app).rev, revisionOf(content));
    }
    yield* difference(`the number of ${app.name}'s open pools`, this.openPools[app.index].size, 1);
  }

  async atRest(apps: readonly App[]) {
    for (const app of apps) {
      // Or a file could be removed between the listing and its read.
      await app.parts.cache.flush();
      const files = readdirSync(app.cacheDir, { recursive: true, encoding: 'utf8' });
      const leak = files.find(
        (file) => file.endsWith('.jsonl') && SECRET.test(readFileSync(join(app.cacheDir, file), 'utf8')),
      );
      if (leak) this.referee.complain(`${app.name} saved a secret in ${leak}`);
    }
    // A rejected edit keeps every app degraded, which would hide a status that is wrongly up.
    if (this.text.read()?.includes(DAMAGED)) await this.rotate(false);
  }

  private rotate(isDamaged: boolean) {
    return this.text.inTurn((rev) =>
      this.text.byOperator(`db.rev=${rev}\ndb.password=ENC(${isDamaged ? DAMAGED : rev})`),
    );
  }

  private checkPool(app: App) {
    this.checkWhole(`${app.name}'s pool`, poolOf(app));
    if (!this.openPools[app.index].has(poolOf(app)))
      this.referee.complain(`${app.name} uses a pool that is disposed of`);
    if (SECRET.test(JSON.stringify(app.status.report()))) this.referee.complain(`${app.name}'s status has a secret`);
  }

  /** An edit goes live whole or not at all. */
  private checkWhole(subject: string, { rev, password }: Settings) {
    for (const line of difference(`the password in ${subject}`, password, `top-secret-${rev}`)) {
      this.referee.complain(line);
    }
  }
}

function poolOf({ nest }: App) {
  return nest.get<Refreshable<Settings>>(POOL).current;
}
