import type { Instance } from '../../lib/transport/protocol/instance.js';
import type { EmbeddedTimings } from './embedded.options.js';
import { badRequest } from './rejection.js';

export type BeatTimings = Pick<EmbeddedTimings, 'beatIntervalMs' | 'beatTimeoutMs' | 'beatExpiryMs'>;

const NACOS_TIMINGS: BeatTimings = { beatIntervalMs: 5000, beatTimeoutMs: 15_000, beatExpiryMs: 30_000 };

const MAX_WEIGHT = 10_000;

/** An instance may set its own timings in its metadata. */
export function beatTimingsOf({ metadata }: Instance, defaults: BeatTimings = NACOS_TIMINGS): BeatTimings {
  const read = (key: string, fallback: number): number =>
    /^\d+$/.test(metadata[key] ?? '') ? Number(metadata[key]) : fallback;
  return {
    beatIntervalMs: read('preserved.heart.beat.interval', defaults.beatIntervalMs),
    beatTimeoutMs: read('preserved.heart.beat.timeout', defaults.beatTimeoutMs),
    beatExpiryMs: read('preserved.ip.delete.timeout', defaults.beatExpiryMs),
  };
}

/** What Nacos asks of a single registration, beyond its validation filter. It skips this for a batch. */
export function checkRegistration(instance: Instance): Instance {
  const { beatIntervalMs, beatTimeoutMs, beatExpiryMs } = beatTimingsOf(instance);
  if (Math.min(beatTimeoutMs, beatExpiryMs) < beatIntervalMs) {
    throw badRequest("Instance 'heart beat interval' must less than 'heart beat timeout' and 'ip delete timeout'.");
  }
  if (!/^[\dA-Za-z-]+$/.test(instance.clusterName)) {
    throw badRequest(
      `Instance 'clusterName' should be characters with only 0-9a-zA-Z-. (current: ${instance.clusterName})`,
    );
  }
  return instance;
}

export function checkWeight(weight: number): number {
  if (weight >= 0 && weight <= MAX_WEIGHT) return weight;
  throw badRequest('instance format invalid: The weights range from 0.0 to 10000.0');
}
