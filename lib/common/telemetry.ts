import type * as Api from '@opentelemetry/api';
import { loadApi, loadCore } from './optional-telemetry.cjs';

/** Where all copies of the API, CommonJS or ES module, keep the providers. It appears with the first one that is set. */
const SHARED_PROVIDERS = Symbol.for('opentelemetry.js.api.1');

// OpenTelemetry's API is a peer, because a newer copy of our own would silently ignore the providers of an older one.
// `undefined` means not asked for yet, and `null` not installed.
let api: ReturnType<typeof loadApi> | undefined;
let core: ReturnType<typeof loadCore> | undefined;

/** The host's API. Many apps have it installed and never use it, and their start must not pay for loading it. */
export function hostTelemetry(): typeof Api | undefined {
  if (api === undefined && SHARED_PROVIDERS in globalThis) loadTelemetry();
  return api ?? undefined;
}

/** For after the start, so that telemetry is only late if a release of the API keeps its providers elsewhere. */
export function loadTelemetry(): void {
  if (api === undefined) api = loadApi();
}

/** Runs work of our own, such as a poll or a login, so that the host's tracing makes no spans for it. */
export function untraced<T>(work: () => T): T {
  const otel = hostTelemetry();
  if (!otel || !hasContextManager(otel)) return work();
  // Only now, since it is large. A host that traces has loaded it with its SDK.
  if (core === undefined) core = loadCore();
  return core ? otel.context.with(core.suppressTracing(otel.context.active()), work) : work();
}

/** Until the host sets up tracing, no context ever becomes the active one. */
function hasContextManager({ context, ROOT_CONTEXT }: typeof Api): boolean {
  const marked = ROOT_CONTEXT.setValue(Symbol(), true);
  return context.with(marked, () => context.active() === marked);
}
