// Uses config and naming, then prints which of our files are loaded.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Session } from 'node:inspector';
import { firstValueFrom } from 'rxjs';
import { ConfigManager, McpRegistry, NacosModule, NamingService } from '../../lib/index.js';

function printLoaded() {
  const loaded: string[] = [];
  const session = new Session();
  session.connect();
  session.on('Debugger.scriptParsed', ({ params }) => {
    const file = /test-build-\w+\/lib\/(.+)\.js$/.exec(params.url)?.[1];
    if (file) loaded.push(file);
  });
  session.post('Debugger.enable');
  session.disconnect();
  console.log(JSON.stringify(loaded.sort()));
}

@Module({ imports: [NacosModule.forRoot({ serverAddr: process.argv[2], appName: 'plain' })] })
class AppModule {}

const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
await app.get(ConfigManager).publishConfig('note.txt', 'plain');
await app.get(NamingService).registerInstance('plain', { ip: '127.0.0.1', port: 7001 });
printLoaded();
await firstValueFrom(app.get(ConfigManager).watchDataIds('*'));
await firstValueFrom(app.get(McpRegistry).watch('stock'));
printLoaded();
await app.close();
