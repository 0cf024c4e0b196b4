import { NestFactory } from '@nestjs/core';
import { metrics } from '@opentelemetry/api';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { ConfigManager } from 'nacos-nest';
import { exporter } from './operations.controller.js';
import { OrdersModule } from './orders.module.js';

metrics.setGlobalMeterProvider(new MeterProvider({ readers: [exporter] }));

const app = await NestFactory.create(OrdersModule);
app.enableShutdownHooks();
await app.listen(app.get(ConfigManager).getNumber('http.port', 0), '127.0.0.1');
