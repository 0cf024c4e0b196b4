// What depends on the insides of Nest's injector, which differ between its versions.
import { Injectable, Module, type ModuleMetadata } from '@nestjs/common';
import { ConfigModule, ConfigService, registerAs } from '@nestjs/config';
import { LazyModuleLoader, NestFactory } from '@nestjs/core';
import { ConfigManager, NacosModule, OnConfigChange, Refreshable, refreshable, withNacosConfig } from 'nacos-nest';
import { EmbeddedNacos } from 'nacos-nest/embedded';
import { firstValueFrom } from 'rxjs';

const db = registerAs('db', () => ({ port: 1 }));
const mail = registerAs('mail', () => ({ port: 1 }));
const cache = registerAs('cache', () => ({ port: 1 }));
const queue = registerAs('queue', () => ({ port: 1 }));

class Port extends Refreshable<number> {}

@Injectable()
class Settings {
  constructor(readonly service: ConfigService) {}
}

@Injectable()
class Listener {
  calls = 0;

  @OnConfigChange('db', { immediate: true })
  count(): void {
    this.calls++;
  }
}

function moduleOf(metadata: ModuleMetadata) {
  @Module(metadata)
  class SomeModule {}
  return SomeModule;
}

/** Keeps the port that its factory saw, as a database module does. */
function userOf(provide: string, { imports, inject }: { imports: ModuleMetadata['imports']; inject: unknown[] }) {
  const useFactory = ({ port }: { port: number }) => port;
  return moduleOf({ imports, providers: [{ provide, inject: inject as string[], useFactory }] });
}

function start(nacos: EmbeddedNacos, settingsImports: ModuleMetadata['imports']) {
  const imports = [
    userOf('mail', mail.asProvider()),
    withNacosConfig(ConfigModule.forRoot({ isGlobal: true, load: [db] })),
    userOf('db', { imports: [], inject: [db.KEY] }),
    userOf('cache', { imports: [ConfigModule.forFeature(cache)], inject: [cache.KEY] }),
    NacosModule.forRootAsync({
      imports: [moduleOf({ imports: settingsImports, providers: [Settings], exports: [Settings] })],
      inject: [Settings],
      useFactory: () => ({ serverAddr: nacos.serverAddr, appName: 'orders', cacheDir: false }),
    }),
  ];
  const providers = [refreshable({ provide: Port, prefix: 'db.port', create: Number })];
  return NestFactory.createApplicationContext(moduleOf({ imports, providers }), { logger: false, abortOnError: false });
}

async function main(): Promise<void> {
  const nacos = await EmbeddedNacos.start();
  await nacos.publish('orders.yaml', 'db.port: 2\nmail.port: 3\ncache.port: 4\nqueue.port: 8');
  const cycle = await start(nacos, []).catch((error: Error) => /\((.*)\)/.exec(error.message)?.[1]);

  const app = await start(nacos, [ConfigModule]);
  const early = ['db', 'mail', 'cache'].map((token) => app.get<number>(token));
  const lazy = await app
    .get(LazyModuleLoader)
    .load(() => moduleOf({ imports: [userOf('queue', queue.asProvider())], providers: [Listener] }));
  early.push(lazy.get<number>('queue', { strict: false }));
  const changed = firstValueFrom(app.get(ConfigManager).changes$);
  await nacos.publish('orders.yaml', 'db.port: 5\nmail.port: 6');
  await changed;
  await new Promise(setImmediate);

  const service = app.get(ConfigService);
  const live = [app.get(db.KEY).port, app.get(mail.KEY).port, service.get('cache.port'), app.get(Port).current];
  service.set('db.port', 7);
  const set = [app.get(db.KEY).port, service.get('db').port, service.get('db.port')];
  console.log(JSON.stringify({ cycle, early, live, set, calls: lazy.get(Listener).calls }));
  await app.close();
  await nacos.close();
}

void main();
