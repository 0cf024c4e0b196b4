import type { Log } from '../common/log.js';
import { afterSocketPoll, pause, withTimeout } from '../common/waiting.js';
import type { RegistrationSettings } from './registration.options.js';
import type { Traffic } from './traffic.js';

/** One registration, as the drain sees it. */
export interface Drainable {
  readonly settings: RegistrationSettings;
  /** Whether it was ever asked to register. */
  readonly isInUse: boolean;
  /** When Nacos stopped listing the instance: `Infinity` while it is listed, `-Infinity` if it never was. */
  readonly listedUntil: number;
  /** Other cluster workers keep the address listed, so callers go on calling it. */
  readonly wasHandedOver: boolean;
  /** Deregisters. It never rejects. */
  beginDrain(): Promise<void>;
  endDrain(): void;
}

export interface DrainContext {
  readonly traffic: Traffic;
  readonly log: Log;
  readonly drainMs: number;
  readonly drainTimeoutMs: number;
  /** Ends all waiting, except for Nacos to confirm the deregistration. */
  readonly signal: AbortSignal;
}

/** A silent Nacos must not use up the time of the requests in flight. */
const MAX_DEREGISTER_MS = 2500;
/** The end of the drain is kept for the last requests, even if calls still arrive. */
const MAX_LAST_REQUESTS_MS = 3000;
/** Longer than `NacosHttpService` keeps an idle connection, so that the caller is the one to close it. */
const HANDED_OVER_IDLE_MS = 5000;
const CHECK_EVERY_MS = 20;

/** Deregisters, serves until no call has come for `drainMs`, and lets the last requests end, all within `drainTimeoutMs`. */
export async function drain(registrations: readonly Drainable[], context: DrainContext): Promise<void> {
  const { traffic, log, drainMs, drainTimeoutMs, signal } = context;
  const startedAt = performance.now();
  const deadline = startedAt + drainTimeoutMs;
  const acceptUntil = deadline - Math.min(MAX_LAST_REQUESTS_MS, (drainTimeoutMs - drainMs) / 4);

  traffic.stopKeepingAlive();
  await deregister(registrations, Math.min(MAX_DEREGISTER_MS, (drainTimeoutMs - drainMs) / 2));

  const leftAt = Math.min(performance.now(), Math.max(...registrations.map(({ listedUntil }) => listedUntil)));
  if (traffic.hasServed && leftAt !== -Infinity) {
    await serveForDrainMs(leftAt, context);
    if (registrations.some(({ wasHandedOver }) => wasHandedOver)) {
      // Calls to a shared address never stop. The other workers take them, once callers have closed their connections.
      const until = Math.min(startedAt + HANDED_OVER_IDLE_MS, acceptUntil);
      await waitWhile(() => traffic.connections.hasOneFromBefore(startedAt), until, signal);
    } else await serveWhileCallsArrive(acceptUntil, context);
  }

  await waitWhile(() => !traffic.canStopAccepting, acceptUntil, signal);
  traffic.stopAccepting();
  await waitWhile(() => traffic.isBusy, deadline, signal);
  const { inFlight } = traffic;
  traffic.dropRequests();
  if (inFlight > 0) log.warn(`Closing with ${inFlight} requests unfinished: ${describeCutoff(context)}.`);
}

/** A file watcher may start the new process before this one has exited, so the port is released first. */
export async function stopForRestart(registrations: readonly Drainable[], context: DrainContext): Promise<void> {
  const { traffic, drainTimeoutMs, signal } = context;
  const deadline = performance.now() + drainTimeoutMs;
  traffic.stopKeepingAlive();
  traffic.stopAccepting();
  await deregister(registrations, drainTimeoutMs);
  await waitWhile(() => traffic.inFlight > 0, deadline, signal);
  traffic.dropRequests();
}

export function describeCutoff({ signal, drainTimeoutMs }: DrainContext): string {
  return signal.aborted ? 'a second signal came' : `drainTimeoutMs (${drainTimeoutMs}) is over`;
}

async function deregister(registrations: readonly Drainable[], timeoutMs: number): Promise<void> {
  await withTimeout(Promise.all(registrations.map((registration) => registration.beginDrain())), timeoutMs, () => []);
}

async function serveForDrainMs(leftAt: number, { traffic, log, drainMs, signal }: DrainContext): Promise<void> {
  const remainingMs = (): number => Math.max(0, leftAt + drainMs - performance.now());
  if (remainingMs() === 0) return traffic.connections.sendGoAwayOnNextRequest();
  log.log(
    `Serving for at least ${Math.round(remainingMs() / 100) / 10} s more, while callers learn that this instance has left. ` +
      'A second signal, such as Ctrl-C, ends the wait.',
  );
  await pause(remainingMs() / 2, signal);
  // A GOAWAY can cost a request, so the callers that follow Nacos get time to leave first.
  traffic.connections.sendGoAwayOnNextRequest();
  await pause(remainingMs(), signal);
}

async function serveWhileCallsArrive(until: number, context: DrainContext): Promise<void> {
  const { traffic, log, drainMs, drainTimeoutMs, signal } = context;
  const silenceMs = (): number => performance.now() - traffic.lastCallAt;
  await waitWhile(() => silenceMs() < drainMs, until, signal);
  if (silenceMs() >= drainMs / 2 || signal.aborted) return;
  log.warn(
    `Calls still arrive, but the drain must end by naming.drainTimeoutMs (${drainTimeoutMs}), so the next ones will fail. ` +
      'If they are health checks, add their path to naming.probes. If callers keep old instance lists, raise the setting ' +
      'and the stop timeout of the container: Spring Cloud LoadBalancer keeps them for 35 s, which needs 45000.',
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
