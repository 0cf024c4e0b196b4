// An app that fails to start under abortOnError: false, while it holds a connection and a watch.
import 'reflect-metadata';
import { Controller, Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { setTimeout as delay } from 'node:timers/promises';
import { NacosModule, NamingService } from '../../lib/index.js';

const watching = {
  provide: 'watching',
  inject: [NamingService],
  useFactory: async (naming: NamingService) => {
    await naming.registerInstance('orders', { ip: '127.0.0.1', port: 1 });
    return naming.watch('stock').subscribe();
  },
};

@Injectable()
@Controller()
class Broken {
  constructor(_naming: NamingService) {
    throw new Error('broken');
  }
}

const lateFactory = {
  provide: 'late',
  inject: ['watching'],
  useFactory: () => delay(400).then(() => Promise.reject(new Error('broken'))),
};

const failing = {
  provider: { providers: [Broken] },
  factory: { providers: [watching, lateFactory] },
  controller: { providers: [watching], controllers: [Broken] },
}[process.argv[2]];

@Module({ imports: [NacosModule.forRoot({ appName: 'orders' })], ...failing })
class AppModule {}

await NestFactory.create(AppModule, { abortOnError: false, logger: false }).catch((error) =>
  console.log(error.message),
);
