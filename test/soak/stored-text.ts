import type { NacosErrorCode } from '../../lib/index.js';
import { eventually } from '../support/wait.js';
import type { App } from './app.js';
import type { SoakServer } from './server.js';

interface Referee {
  readonly server: SoakServer;
  revision: number;
  allow(error: unknown, ...codes: NacosErrorCode[]): void;
}

type Content = string | undefined;

/** One document or variant on the server. It must hold the last confirmed write, or a later one whose fate is unknown. */
export class StoredText {
  private possible: Content[] = [undefined];
  private lastTurn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly referee: Referee,
    private readonly name: string,
    readonly read: () => Content,
  ) {}

  /** Writes take turns, so that their revisions rise. */
  inTurn(write: (revision: number) => Promise<unknown>) {
    const done = this.lastTurn.then(() => write(++this.referee.revision));
    this.lastTurn = done.catch(() => {});
    return done;
  }

  async byOperator(content: Content) {
    await this.referee.server.write(this.name, content);
    this.possible = [content];
  }

  async byApp(app: App, content: Content, send: () => Promise<unknown>, ...allowed: NacosErrorCode[]) {
    try {
      await send();
      this.possible = [content];
      return true;
    } catch (error) {
      this.possible.push(content);
      this.referee.allow(error, ...allowed);
      // The request may still arrive, and must not overtake the next one.
      await eventually(() => !app.proxy.isPaused, Infinity);
      await this.referee.server.untilIdle();
      return false;
    }
  }

  *lostWrites() {
    const content = this.read();
    if (!this.possible.includes(content)) {
      yield `the server has ${JSON.stringify(content)} in ${this.name}, not one of ${JSON.stringify(this.possible)}`;
    }
  }

  /** At rest, the fate of every write is known. */
  settle() {
    this.possible = [this.read()];
  }
}
