// Creates and closes 200 apps, against each of the addresses given in turn, and prints what is left of them.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { ConfigManager, NacosModule, NamingService } from '../../lib/index.js';

const { addresses, ...options } = JSON.parse(process.argv[2]);

async function useAndClose(number: number) {
  const transport = number % 2 ? 'grpc' : 'http';
  @Module({
    imports: [NacosModule.forRoot({ ...options, transport, serverAddr: addresses[number % addresses.length] })],
  })
  class AppModule {}
  const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
  const naming = app.get(NamingService);
  naming.watch('stock').subscribe();
  app.get(ConfigManager).watchConfig('orders.yaml').subscribe();
  const work = Promise.allSettled([
    naming.registerInstance('orders', { ip: '127.0.0.1', port: 7000 + number }),
    naming.selectOneHealthyInstance('stock'),
    app.get(ConfigManager).getConfig('notes.txt'),
  ]);
  if (number % 5 === 0 && number % addresses.length === 0) await work;
  else for (let turns = number % 23; turns > 0; turns--) await nextTurn();
  await app.close();
  await work;
}

for (let first = 0; first < 200; first += 10) {
  await Promise.all(Array.from({ length: 10 }, (_, index) => useAndClose(first + index)));
}

const left = () => process.getActiveResourcesInfo().filter((kind) => /TCP|Connect|Timeout/.test(kind));
// Sockets take a few turns to close. A forgotten timer of a second or more is still there.
for (let tries = 0; tries < 20 && left().length > 0; tries++) await delay(10);
console.log(`left ${JSON.stringify(left())}`);
