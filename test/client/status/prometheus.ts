import { metrics } from '@opentelemetry/api';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { cleanup } from '../../support/cleanup.js';
import { scriptedHttp } from '../../support/scripted-nacos.js';

/** Sets the global provider, and gives a function that scrapes it over HTTP. */
export async function startPrometheus() {
  // Its own server would bind every interface.
  const exporter = new PrometheusExporter({ preventServerStart: true, withoutScopeInfo: true });
  const provider = new MeterProvider({ readers: [exporter] });
  metrics.setGlobalMeterProvider(provider);
  cleanup(() => (metrics.disable(), provider.shutdown()));
  const { serverAddr } = await scriptedHttp({
    '/metrics': ({ request, response }) => exporter.getMetricsRequestHandler(request, response),
  });
  return () => fetch(`http://${serverAddr}/metrics`).then((reply) => reply.text());
}
