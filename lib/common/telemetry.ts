import type { Context, ContextManager, MeterProvider, TextMapPropagator, TracerProvider } from '@opentelemetry/api';

/**
 * Where every 1.x copy of `@opentelemetry/api` keeps what the host has set up. Reading it there loads nothing, and works
 * with the host's version: a newer copy of our own would silently ignore an older copy's providers.
 */
const API = Symbol.for('opentelemetry.js.api.1');

/** The context key that OpenTelemetry's SDK and instrumentations check before they start a span. */
const SUPPRESS_TRACING = Symbol.for('OpenTelemetry SDK Context Key SUPPRESS_TRACING');

export interface Telemetry {
  readonly metrics?: MeterProvider;
  readonly trace?: TracerProvider;
  readonly context?: ContextManager;
  readonly propagation?: TextMapPropagator;
}

/** Ask each time: the host may set OpenTelemetry up at any moment. */
export function hostTelemetry(): Telemetry | undefined {
  return (globalThis as { [API]?: Telemetry })[API];
}

/** Runs work of our own, such as a poll or a login, so that the host's tracing makes no spans for it. */
export function untraced<T>(work: () => T): T {
  const manager = hostTelemetry()?.context;
  if (!manager) return work();
  const quiet: Context = manager.active().setValue(SUPPRESS_TRACING, true);
  return manager.with(quiet, work);
}
