// An app whose drain would outlast any test. A line on stdin starts the drain with no signal, as a preStop hook does.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NacosModule, NacosRegistration } from '../../lib/index.js';

const naming = { register: true, drainMs: 600_000 };

@Module({ imports: [NacosModule.forRoot({ serverAddr: process.env.SERVER_ADDR, appName: 'stock', naming })] })
class StockModule {
  onApplicationShutdown() {
    console.log('torn down');
  }
}

const app = await NestFactory.create(StockModule);
app.enableShutdownHooks();
await app.listen(0, '127.0.0.1');
const registration = app.get(NacosRegistration);
await registration.register();
await fetch(await app.getUrl());
process.stdin.once('data', () => void registration.drain());
// What npm does with a signal that the app has also got directly.
if (process.env.DUPLICATE) process.once('SIGTERM', () => process.kill(process.pid, 'SIGTERM'));
console.log(`serving as ${process.pid} at ${await app.getUrl()}`);
