import type { ModulesContainer } from '@nestjs/core';
import { wrappersIn } from '../wrappers.js';

/**
 * Terminus answers 503 from `beforeApplicationShutdown` on, but that hook comes only after the drain. This sets its flag
 * earlier, so that a readiness probe fails while the app still serves. Terminus has no public way to do it.
 */
export function failTerminusChecks(modules: ModulesContainer): void {
  for (const { name, instance } of wrappersIn(modules)) {
    if (name === 'HealthCheckExecutor' && instance) Object.assign(instance, { isShuttingDown: true });
  }
}
