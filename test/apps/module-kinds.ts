// Boots one kind of Nest app, uses both connections, closes, and must then exit by itself.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { firstValueFrom } from 'rxjs';
import { ConfigManager, NacosModule, NamingService } from '../../lib/index.js';

@Module({ imports: [NacosModule.forRoot({ appName: 'orders' })] })
class AppModule {}

const kinds = {
  context: () => NestFactory.createApplicationContext(AppModule),
  async express() {
    const app = await NestFactory.create(AppModule);
    return app.listen(0, '127.0.0.1').then(() => app);
  },
  async fastify() {
    const { FastifyAdapter } = await import('@nestjs/platform-fastify');
    const app = await NestFactory.create(AppModule, new FastifyAdapter());
    return app.listen(0, '127.0.0.1').then(() => app);
  },
  async microservice() {
    const app = await NestFactory.createMicroservice(AppModule, { options: { host: '127.0.0.1', port: 0 } });
    return app.listen().then(() => app);
  },
};

const app = await kinds[process.argv[2] as keyof typeof kinds]();
const naming = app.get(NamingService);
await naming.registerInstance('orders', { ip: '127.0.0.1', port: 7001 });
naming.watch('orders').subscribe();
const [{ port }] = await firstValueFrom(naming.watch('orders'));
console.log(`limit ${app.get(ConfigManager).getNumber('limit')}, port ${port}`);
await app.close();
