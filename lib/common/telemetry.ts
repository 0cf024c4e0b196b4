import type * as Api from '@opentelemetry/api';
import { isLoaded, loadApi, loadCore, resolveApi } from './optional-telemetry.cjs';

// OpenTelemetry's API is a peer, because a newer copy of our own would silently ignore the providers of an older one.
// `undefined` means not asked for yet, and `null` not installed.
let apiPath: string | null | undefined;
let api: ReturnType<typeof loadApi> | undefined;
let core: ReturnType<typeof loadCore> | undefined;

/** The host's API. Many apps have it installed and never use it, and their start must not pay for loading it. */
export function hostTelemetry(): typeof Api | undefined {
  if (apiPath === undefined) apiPath = resolveApi();
  // A bundle has the package, but no path to it.
  if (api === undefined && (apiPath === null || isLoaded(apiPath))) loadTelemetry();
  return api ?? undefined;
}

/** For after the start. The host may have set its providers through another copy, as an injected agent does. */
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
