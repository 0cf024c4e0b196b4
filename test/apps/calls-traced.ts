// Traces an app on the HTTP transport with OpenTelemetry's own instrumentation, makes two calls, and prints the spans.
import { HttpInstrumentation } from '@opentelemetry/instrumentation-http';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { createRequire } from 'node:module';

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
new HttpInstrumentation().enable();
// The instrumentation patches the module when it is next required.
createRequire(import.meta.url)('node:http');

await import('reflect-metadata');
const { NestFactory } = await import('@nestjs/core');
const { NacosHttpService, NacosModule } = await import('../../lib/index.js');

const [serverAddr, username, password] = process.argv.slice(2);
const nacos = NacosModule.forRoot({ serverAddr, username, password, transport: 'http', appName: 'orders' });
const app = await NestFactory.createApplicationContext(nacos, { logger: false });
const { fetch } = app.get(NacosHttpService);
const sent = await provider.getTracer('app').startActiveSpan('order', async (span) => {
  const { headers } = (await (await fetch('http://stock/items')).json()) as { headers: object };
  await fetch('http://nobody/', { method: 'POST' }).catch(() => undefined);
  span.end();
  return headers;
});
await app.close();

const finished = exporter.getFinishedSpans();
const spans = finished.map((span) => ({
  name: span.name,
  traceId: span.spanContext().traceId,
  parent: finished.find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId)?.name,
  attributes: span.attributes,
  status: span.status.code,
}));
console.log(JSON.stringify({ sent, spans }));
