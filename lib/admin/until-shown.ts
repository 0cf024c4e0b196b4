import { repeat } from '../common/waiting.js';

/** Nacos confirms a write before its reads show it. This waits for that, for about 3 s at most. */
export async function waitUntilShown(isShown: () => Promise<boolean>, signal: AbortSignal): Promise<void> {
  await repeat(isShown, { forMs: 3000, signal, until: Boolean });
}
