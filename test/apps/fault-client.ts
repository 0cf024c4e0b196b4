// An app with the options given as JSON. It prints `value <limit>` for each value, and closes when its input ends.
import 'reflect-metadata';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { once } from 'node:events';
import { ConfigManager, NacosModule, NamingService, OnConfigChange } from '../../lib/index.js';

const NOBODY = 65_534;

@Injectable()
class BadHandlers {
  @OnConfigChange('limit')
  throws() {
    throw new Error('a handler threw');
  }

  @OnConfigChange('limit')
  rejects() {
    return Promise.reject(new Error('a handler rejected'));
  }
}

function start(options: object) {
  @Module({ imports: [NacosModule.forRoot(options)], providers: [BadHandlers] })
  class AppModule {}
  return NestFactory.createApplicationContext(AppModule, { logger: ['warn', 'error'], abortOnError: false });
}

const options = JSON.parse(process.argv[2]);
if (process.env.DROP_ROOT && process.getuid?.() === 0) {
  // A first start loads the modules that are loaded on demand, which the other user may not be allowed to read.
  await (await start({ ...options, cacheDir: false })).close();
  process.setuid!(NOBODY);
}

const app = await start(options);
const naming = app.get(NamingService);
app
  .get(ConfigManager)
  .watch('limit')
  .subscribe((limit) => console.log(`value ${JSON.stringify(limit)}`));
naming.watch('stock').subscribe((instances) => console.log(`stock ${instances.length}`));
naming.registerInstance('orders', { ip: '127.0.0.1', port: 7001 }).catch(() => {});

await once(process.stdin.resume(), 'end');
await app.close();
console.log('closed');
