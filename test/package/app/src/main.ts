import { NestFactory } from '@nestjs/core';
import { NacosRegistration } from 'nacos-nest';
import { EmbeddedNacos } from 'nacos-nest/embedded';
import { AppModule, OrdersController } from './app.module.js';

async function main(): Promise<void> {
  const auth = { username: 'nacos', password: 'secret' };
  const nacos = await EmbeddedNacos.start({ auth });
  await nacos.publish('orders.yaml', 'limit: 7');
  await nacos.publish('other.xml', '<region>east</region>');
  const script = await (await fetch(`${nacos.consoleUrl}console/page.js`)).text();
  if (!script.includes('/*! preact')) throw new Error('The package lacks the console, or its licences.');
  Object.assign(process.env, {
    NACOS_SERVER_ADDR: nacos.serverAddr,
    NACOS_USERNAME: auth.username,
    NACOS_PASSWORD: auth.password,
  });

  const app = await NestFactory.create(AppModule, { logger: ['warn', 'error'] });
  app.enableShutdownHooks();
  await app.listen(0, '127.0.0.1');
  await app.get(NacosRegistration).register();
  console.log(await app.get(OrdersController).callByName());
  await app.close();
  await nacos.close();
}

void main();
