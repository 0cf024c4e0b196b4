// Starts and closes apps that propagate a header, and prints what they have left in the process.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { CallContext, NacosModule } from '../../lib/index.js';

/** Before Node 24, each enabled AsyncLocalStorage adds a field to each new promise. */
const fieldsOfPromise = () => Object.getOwnPropertySymbols(Promise.resolve()).length;

async function serveAndClose() {
  @Module({ imports: [NacosModule.forRoot({ enabled: false, naming: { calls: { propagate: ['x-user'] } } })] })
  class AppModule {}
  const app = await NestFactory.create(AppModule, { logger: false });
  const context = app.get(CallContext);
  app.use((_request, response) => response.end(context.headers['x-user']));
  await app.listen(0, '127.0.0.1');
  const carried = await (await fetch(await app.getUrl(), { headers: { 'x-user': 'a' } })).text();
  await app.close();
  // As a consumer does whose last message comes late.
  context.run({ 'x-user': 'late' }, () => undefined);
  return carried;
}

const before = fieldsOfPromise();
const carried: string[] = [];
for (let count = 0; count < 5; count++) carried.push(await serveAndClose());
await nextTurn();
console.log(JSON.stringify({ carried: carried.join(''), addedFields: fieldsOfPromise() - before }));
