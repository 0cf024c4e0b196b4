import { NestFactory } from '@nestjs/core';
import { ConfigManager } from 'nacos-nest';
import { OrdersModule } from './orders.module.js';

const app = await NestFactory.create(OrdersModule);
app.enableShutdownHooks();
await app.listen(app.get(ConfigManager).getNumber('http.port', 0), '127.0.0.1');
