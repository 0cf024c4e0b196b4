import { setTimeout as delay } from 'node:timers/promises';
import type { Log } from '../common/log.js';
import { withTimeout } from '../common/waiting.js';
import type { Traffic } from './traffic.js';

export interface Drainable {
  readonly settings: { readonly drainMs: number; readonly drainTimeoutMs: number };
  /** Whether it was ever asked to register. */
  readonly isInUse: boolean;
  /** Up to when callers may have been told of the instance: `Infinity` while it is listed, `-Infinity` if it never was. */
  readonly listedUntil: number;
  /** Other workers keep the address listed, so callers go on using their connections to this one. */
  readonly wasHandedOver: boolean;
  /** It never rejects. */
  leave(): Promise<void>;
  afterDrain(): void;
}

/** A silent Nacos must not use up the time of the requests in flight. */
const MAX_LEAVE_MS = 2500;

/** Deregisters, serves on while callers learn of it, and lets the last requests end, all by one deadline. */
export async function drain(all: readonly Drainable[], traffic: Traffic, log: Log): Promise<void> {
  const registrars = all.filter(({ isInUse }) => isInUse);
  if (registrars.length === 0) return;
  const drainMs = Math.max(...registrars.map(({ settings }) => settings.drainMs));
  const timeoutMs = Math.max(...registrars.map(({ settings }) => settings.drainTimeoutMs));
  const deadline = performance.now() + timeoutMs;

  traffic.stopKeepingAlive();
  const leaving = Promise.all(registrars.map((registrar) => registrar.leave()));
  await withTimeout(leaving, Math.min(MAX_LEAVE_MS, (timeoutMs - drainMs) / 2), () => []);

  const leftAt = Math.min(performance.now(), Math.max(...registrars.map(({ listedUntil }) => listedUntil)));
  const serveMs = Math.min(leftAt + drainMs, deadline) - performance.now();
  if (traffic.hasServed && serveMs > 0) {
    log.log(`Serving for ${Math.round(serveMs / 100) / 10} s more, while callers learn that this instance has left.`);
    await delay(serveMs);
  }

  traffic.stopAccepting();
  const cutShort = await traffic.finish(
    deadline,
    registrars.some(({ wasHandedOver }) => wasHandedOver),
  );
  if (cutShort > 0) log.warn(`Closing with ${cutShort} requests unfinished: drainTimeoutMs (${timeoutMs}) is over.`);
  for (const registrar of registrars) registrar.afterDrain();
}
