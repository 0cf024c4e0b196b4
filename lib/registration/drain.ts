import { once } from 'node:events';
import type { Log } from '../common/log.js';
import { afterSocketPoll, pause, withTimeout } from '../common/waiting.js';
import type { RegistrationSettings } from './registration.options.js';
import type { Traffic } from './traffic.js';

/** One registration, as the app's start and its drain see it. */
export interface HostedRegistration {
  readonly settings: RegistrationSettings;
  /** Whether it was ever asked to register. */
  readonly isInUse: boolean;
  /** When Nacos stopped listing the instance: `Infinity` while it is listed, `-Infinity` if it never was. */
  readonly listedUntil: number;
  /** Other cluster workers keep the address listed, so callers go on calling it. */
  readonly wasHandedOver: boolean;
  /** Called when the app has booted, before it listens. A throw fails the start. */
  start(): void;
  /** Deregisters. It never rejects. */
  beginDrain(): Promise<void>;
  endDrain(): void;
}

const TIMEOUT_UNDER_FILE_WATCHER_MS = 400;
/** A silent Nacos must not use up the time of the requests in flight. */
const MAX_DEREGISTER_MS = 2500;
/** The end of the drain is kept for the last requests, even if calls still arrive. */
const MAX_LAST_REQUESTS_MS = 3000;
/** Longer than `NacosHttpService` keeps an idle connection, so that the caller is the one to close it. */
const HANDED_OVER_IDLE_MS = 5000;
const CHECK_EVERY_MS = 20;

/** The waits of a closing app. They all end within `drainTimeoutMs` of its creation. */
export class Drain {
  private readonly startedAt = performance.now();
  private readonly inUse: readonly HostedRegistration[];
  private readonly drainMs: number;
  private readonly timeoutMs: number;

  readonly deadline: number;

  constructor(
    registrations: readonly HostedRegistration[],
    private readonly traffic: Traffic,
    private readonly log: Log,
    /** Ends all waiting, except for Nacos to confirm the deregistration. */
    private readonly signal: AbortSignal,
    private readonly fileWatcher: string | undefined,
  ) {
    this.inUse = registrations.filter(({ isInUse }) => isInUse);
    // Of several modules, the longest times count. One that does not register counts only if none does.
    const settings = (this.inUse.length > 0 ? this.inUse : registrations).map((each) => each.settings);
    const timeoutMs = Math.max(0, ...settings.map(({ drainTimeoutMs }) => drainTimeoutMs));
    this.drainMs = Math.max(0, ...settings.map(({ drainMs }) => drainMs));
    this.timeoutMs = fileWatcher ? TIMEOUT_UNDER_FILE_WATCHER_MS : timeoutMs;
    this.deadline = this.startedAt + this.timeoutMs;
  }

  async run(): Promise<void> {
    if (this.inUse.length === 0) return;
    this.traffic.stopKeepingAlive();
    await (this.fileWatcher ? this.stopForRestart() : this.serveAndStop());
    this.traffic.dropRequests();
    for (const registration of this.inUse) registration.endDrain();
  }

  async waitForLeaseWork(work: Promise<unknown>): Promise<void> {
    const { signal } = this;
    const remainingMs = signal.aborted ? 0 : Math.max(0, this.deadline - performance.now());
    const ending = Promise.race([work.then(() => true), once(signal, 'abort').then(() => false)]);
    if ((await withTimeout(ending, remainingMs, () => false)) || this.fileWatcher) return;
    this.warnOfCutoff('while work still runs under an election or a lock');
  }

  /** Deregisters, serves until no call has come for `drainMs`, and lets the last requests end. */
  private async serveAndStop(): Promise<void> {
    const { traffic, inUse, startedAt, deadline } = this;
    const spareMs = this.timeoutMs - this.drainMs;
    const acceptUntil = deadline - Math.min(MAX_LAST_REQUESTS_MS, spareMs / 4);
    await this.deregister(Math.min(MAX_DEREGISTER_MS, spareMs / 2));

    const leftAt = Math.min(performance.now(), Math.max(...inUse.map(({ listedUntil }) => listedUntil)));
    if (traffic.hasServed && leftAt !== -Infinity) {
      await this.serveUntil(leftAt + this.drainMs);
      if (inUse.some(({ wasHandedOver }) => wasHandedOver)) {
        // Calls to a shared address never stop. The other workers take them, once callers have closed their connections.
        const until = Math.min(startedAt + HANDED_OVER_IDLE_MS, acceptUntil);
        await this.waitWhile(() => traffic.hasConnectionFromBefore(startedAt), until);
      } else await this.serveWhileCallsArrive(acceptUntil);
    }

    await this.waitWhile(() => !traffic.canStopAccepting, acceptUntil);
    traffic.stopAccepting();
    await this.waitWhile(() => traffic.isBusy, deadline);
    if (traffic.inFlight > 0) this.warnOfCutoff(`with ${traffic.inFlight} requests unfinished`);
  }

  /** A file watcher may start the new process before this one has exited, so the port is released first. */
  private async stopForRestart(): Promise<void> {
    this.log.log(`Closing with no drain, because ${this.fileWatcher} runs this app.`);
    this.traffic.stopAccepting();
    await this.deregister(this.timeoutMs);
    await this.waitWhile(() => this.traffic.inFlight > 0, this.deadline);
  }

  private async deregister(timeoutMs: number): Promise<void> {
    await withTimeout(Promise.all(this.inUse.map((registration) => registration.beginDrain())), timeoutMs, () => []);
  }

  private async serveUntil(time: number): Promise<void> {
    const remainingMs = (): number => Math.max(0, time - performance.now());
    if (remainingMs() === 0) return this.traffic.sendGoAwayOnNextRequest();
    this.log.log(
      `Serving for at least ${Math.round(remainingMs() / 100) / 10} s more, while callers learn that this instance has left. ` +
        'A second signal, such as Ctrl-C, ends the wait.',
    );
    await pause(remainingMs() / 2, this.signal);
    // A GOAWAY can cost a request, so the callers that follow Nacos get time to leave first.
    this.traffic.sendGoAwayOnNextRequest();
    await pause(remainingMs(), this.signal);
  }

  private async serveWhileCallsArrive(until: number): Promise<void> {
    const silenceMs = (): number => performance.now() - this.traffic.lastCallAt;
    await this.waitWhile(() => silenceMs() < this.drainMs, until);
    if (silenceMs() >= this.drainMs / 2 || this.signal.aborted) return;
    this.log.warn(
      `Calls still arrive, but the drain must end by naming.drainTimeoutMs (${this.timeoutMs}), so the next ones will fail. ` +
        'If they are health checks, add their path to naming.probes. If callers keep old instance lists, raise the setting ' +
        'and the stop timeout of the container: Spring Cloud LoadBalancer keeps them for 35 s, which needs 45000.',
    );
  }

  /** The condition must be false twice in a row: after a stall, connections wait to be accepted and their requests to be read. */
  private async waitWhile(condition: () => boolean, until: number): Promise<void> {
    for (let timesFalse = 0; ; await pause(CHECK_EVERY_MS, this.signal)) {
      await afterSocketPoll();
      timesFalse = condition() ? 0 : timesFalse + 1;
      if (timesFalse === 2 || performance.now() >= until || this.signal.aborted) return;
    }
  }

  private warnOfCutoff(what: string): void {
    const cause = this.signal.aborted ? 'a second signal came' : `drainTimeoutMs (${this.timeoutMs}) is over`;
    this.log.warn(`Closing ${what}: ${cause}.`);
  }
}
