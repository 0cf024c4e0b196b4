// Prints which heavy packages are loaded after the start, and after a first call.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Session } from 'node:inspector';
import { firstValueFrom } from 'rxjs';

function listLoaded() {
  const loaded = new Set<string>();
  const session = new Session();
  session.connect();
  session.on('Debugger.scriptParsed', ({ params }) => {
    const name = /node_modules\/(axios|@nestjs\/axios|@grpc\/grpc-js|@nestjs\/microservices)\//.exec(params.url)?.[1];
    if (name) loaded.add(name);
  });
  session.post('Debugger.enable');
  session.disconnect();
  return [...loaded].sort();
}

// Nest 11 itself loads @nestjs/microservices where that is installed.
const loadedByNest = listLoaded();
const printLoaded = () => console.log(JSON.stringify(listLoaded().filter((name) => !loadedByNest.includes(name))));
const { NacosHttpService, NacosModule } = await import('../../lib/index.js');

@Module({
  imports: [NacosModule.forRoot({ serverAddr: process.argv[2], naming: { register: { serviceName: 'idle' } } })],
})
class AppModule {}

const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
const call$ = app.get(NacosHttpService).get('http://stock/');
printLoaded();
await firstValueFrom(call$);
printLoaded();
await app.close();
