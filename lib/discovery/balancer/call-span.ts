import type { Span } from '@opentelemetry/api';
import { hostTelemetry } from '../../common/telemetry.js';
import type { CarriedHeaders } from './call-context.js';

/** Runs a call inside a span that names the service. The host's HTTP instrumentation adds a child for each try. */
export function traceCall(service: string, operation: string, run: (span?: Span) => void): void {
  const otel = hostTelemetry();
  if (!otel) return run();
  const attributes = { 'peer.service': service };
  const options = { kind: otel.SpanKind.CLIENT, attributes };
  otel.trace.getTracer('nacos-nest').startActiveSpan(`${operation} ${service}`, options, run);
}

/** Adds the headers that let the service continue the active trace. */
export function withTraceHeaders(headers: CarriedHeaders): CarriedHeaders {
  const otel = hostTelemetry();
  const traced = { ...headers };
  otel?.propagation.inject(otel.context.active(), traced);
  return traced;
}

/** Records no error message, since one from the user's own attempt could hold anything. */
export function endSpan(span: Span, outcome: string, tries: number): void {
  span.setAttributes({ 'nacos.outcome': outcome, 'nacos.tries': tries });
  if (outcome !== 'ok' && outcome !== 'cancelled') {
    span.setAttribute('error.type', outcome).setStatus({ code: hostTelemetry()!.SpanStatusCode.ERROR });
  }
  span.end();
}
