import { pause } from '../common/waiting.js';

const PAUSES_MS = [100, 200, 400, 800, 1600];

/** Nacos confirms a write before its reads show it. This waits for that, for about 3 s at most. */
export async function waitUntilShown(isShown: () => Promise<boolean>, signal: AbortSignal): Promise<void> {
  for (const pauseMs of PAUSES_MS) {
    if (await isShown()) return;
    await pause(pauseMs, signal);
  }
}
