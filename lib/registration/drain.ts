import type { Log } from '../common/log.js';
import { afterSocketPoll, pause, withTimeout } from '../common/waiting.js';
import type { Traffic } from './traffic.js';

/** One registration, as the drain sees it. */
export interface Drainable {
  readonly settings: DrainTimes;
  /** Whether it was ever asked to register. */
  readonly isInUse: boolean;
  /** When Nacos stopped listing the instance: `Infinity` while it is listed, `-Infinity` if it never was. */
  readonly listedUntil: number;
  /** Other cluster workers keep the address listed, so callers go on calling it. */
  readonly wasHandedOver: boolean;
  /** Deregisters. It never rejects. */
  leave(): Promise<void>;
  afterDrain(): void;
}

interface DrainTimes {
  readonly drainMs: number;
  readonly drainTimeoutMs: number;
}

export interface DrainContext {
  readonly traffic: Traffic;
  readonly log: Log;
  /** The name of the file watcher that runs this process, if one does. */
  readonly fileWatcher: string | undefined;
  /** Ends all waiting, except for Nacos to confirm the deregistration. */
  readonly signal: AbortSignal;
}

/** A silent Nacos must not use up the time of the requests in flight. */
const MAX_DEREGISTER_MS = 2500;
/** The end of the drain is kept for the last requests, even if calls still arrive. */
const MAX_LAST_REQUESTS_MS = 3000;
const UNDER_FILE_WATCHER_MS = 400;
/** A connection just accepted has a request on its way, and a handler just finished has a reply to write. */
const IDLE_MS = 250;
/** Longer than `NacosHttpService` keeps an idle connection, so that the caller is the one to close it. */
const HANDED_OVER_IDLE_MS = 5000;
const CHECK_EVERY_MS = 20;

/** Deregisters, serves on while calls arrive, and lets the last requests end, all by one deadline. */
export async function drain(registrations: readonly Drainable[], context: DrainContext): Promise<void> {
  await (context.fileWatcher ? stopForRestart : drainFully)(registrations, context);
  for (const registration of registrations) registration.afterDrain();
}

/** The watcher may start the new process before this one has exited, so the port is released first. */
async function stopForRestart(registrations: readonly Drainable[], context: DrainContext): Promise<void> {
  const { traffic, log, fileWatcher } = context;
  const deadline = performance.now() + UNDER_FILE_WATCHER_MS;
  traffic.stopKeepingAlive();
  traffic.stopAccepting();
  log.log(`Closing with no drain, because ${fileWatcher} runs this app.`);
  await deregister(registrations, UNDER_FILE_WATCHER_MS);
  await waitWhile(() => traffic.inFlight > 0, deadline, context.signal);
  traffic.disconnect(deadline);
}

async function drainFully(registrations: readonly Drainable[], context: DrainContext): Promise<void> {
  const { traffic, log, signal } = context;
  const drainMs = Math.max(...registrations.map(({ settings }) => settings.drainMs));
  const drainTimeoutMs = Math.max(...registrations.map(({ settings }) => settings.drainTimeoutMs));
  const deadline = performance.now() + drainTimeoutMs;

  traffic.stopKeepingAlive();
  await deregister(registrations, Math.min(MAX_DEREGISTER_MS, (drainTimeoutMs - drainMs) / 2));

  const leftAt = Math.min(performance.now(), Math.max(...registrations.map(({ listedUntil }) => listedUntil)));
  const isHandedOver = registrations.some(({ wasHandedOver }) => wasHandedOver);
  if (traffic.hasServed && leftAt !== -Infinity) {
    await serveUntil(Math.min(leftAt + drainMs, deadline), context);
    // Calls to a shared address never stop, and the other workers will take them.
    if (!isHandedOver) await serveWhileCallsArrive({ drainMs, drainTimeoutMs }, deadline, context);
  }

  traffic.stopAccepting();
  await waitWhile(() => traffic.isBusy(isHandedOver ? HANDED_OVER_IDLE_MS : IDLE_MS, IDLE_MS), deadline, signal);
  const { inFlight } = traffic;
  traffic.disconnect(deadline);
  if (inFlight === 0) return;
  const cause = signal.aborted ? 'a second signal came' : `drainTimeoutMs (${drainTimeoutMs}) is over`;
  log.warn(`Closing with ${inFlight} requests unfinished: ${cause}.`);
}

async function deregister(registrations: readonly Drainable[], timeoutMs: number): Promise<void> {
  await withTimeout(Promise.all(registrations.map((registration) => registration.leave())), timeoutMs, () => []);
}

async function serveUntil(time: number, { traffic, log, signal }: DrainContext): Promise<void> {
  const ms = time - performance.now();
  if (ms <= 0) return traffic.sendGoAway();
  const seconds = Math.round(ms / 100) / 10;
  log.log(
    `Serving for at least ${seconds} s more, while callers learn that this instance has left. ` +
      'A second signal, such as Ctrl-C, ends the wait.',
  );
  await pause(ms / 2, signal);
  // A GOAWAY can cost a request, so the callers that follow Nacos get time to leave first.
  traffic.sendGoAway();
  await pause(Math.max(0, time - performance.now()), signal);
}

async function serveWhileCallsArrive(times: DrainTimes, deadline: number, context: DrainContext): Promise<void> {
  const { drainMs, drainTimeoutMs } = times;
  const { traffic, log, signal } = context;
  const until = deadline - Math.min(MAX_LAST_REQUESTS_MS, (drainTimeoutMs - drainMs) / 4);
  const areArriving = (): boolean => traffic.calls.areArriving(drainMs);
  await waitWhile(areArriving, until, signal);
  if (!areArriving() || signal.aborted) return;
  log.warn(
    `Calls still arrive, but the drain must end by naming.drainTimeoutMs (${drainTimeoutMs}), so the next ones will fail. ` +
      'Some callers keep old instance lists: Spring Cloud LoadBalancer does so for 35 s, which needs 45000. ' +
      'Raise the setting, and keep the stop timeout of the container above it.',
  );
}

/** The condition must be false twice in a row: after a stall, connections wait to be accepted and their requests to be read. */
async function waitWhile(condition: () => boolean, deadline: number, signal: AbortSignal): Promise<void> {
  for (let timesFalse = 0; ; await pause(CHECK_EVERY_MS, signal)) {
    await afterSocketPoll();
    timesFalse = condition() ? 0 : timesFalse + 1;
    if (timesFalse === 2 || performance.now() >= deadline || signal.aborted) return;
  }
}
