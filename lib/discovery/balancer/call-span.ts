import type { Span, SpanKind, SpanStatusCode, TextMapSetter } from '@opentelemetry/api';
import { hostTelemetry } from '../../common/telemetry.js';
import type { CarriedHeaders } from './call-context.js';

// The values of OpenTelemetry's enums, which we cannot import at run time.
const CLIENT = 2 as SpanKind;
const ERROR = 2 as SpanStatusCode;

const setter: TextMapSetter<Record<string, string>> = { set: (headers, name, value) => void (headers[name] = value) };

/** Runs a call inside a span that names the service. The host's HTTP instrumentation adds a child for each try. */
export function traceCall(service: string, operation: string, run: (span?: Span) => void): void {
  const provider = hostTelemetry()?.trace;
  if (!provider) return run();
  const attributes = { 'peer.service': service };
  provider.getTracer('nacos-nest').startActiveSpan(`${operation} ${service}`, { kind: CLIENT, attributes }, run);
}

/** Adds the headers that let the service continue the active trace. */
export function withTraceHeaders(headers: CarriedHeaders): CarriedHeaders {
  const { context, propagation } = hostTelemetry() ?? {};
  const traced = { ...headers };
  if (context) propagation?.inject(context.active(), traced, setter);
  return traced;
}

/** Records no error message, since one from the user's own attempt could hold anything. */
export function endSpan(span: Span, outcome: string, tries: number): void {
  span.setAttributes({ 'nacos.outcome': outcome, 'nacos.tries': tries });
  if (outcome !== 'ok' && outcome !== 'cancelled') span.setAttribute('error.type', outcome).setStatus({ code: ERROR });
  span.end();
}
