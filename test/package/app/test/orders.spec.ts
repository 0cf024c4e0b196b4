import { expect, it } from '@jest/globals';
import { ConfigModule, ConfigService } from '@nestjs/config';
import { Test } from '@nestjs/testing';
import { ConfigManager, NacosModule, withNacosConfig } from 'nacos-nest';
import { EmbeddedNacos } from 'nacos-nest/embedded';
import { NacosTestingModule } from 'nacos-nest/testing';
import { AppModule, OrdersController } from '../src/app.module.js';

it('sets values with no server', async () => {
  const builder = Test.createTestingModule({ imports: [AppModule] });
  const app = await NacosTestingModule.override(builder, { config: { limit: 3 } }).compile();
  expect(app.get(OrdersController).limit).toBe(3);
  await app.close();
});

it('reads from the embedded server', async () => {
  const auth = { username: 'nacos', password: 'secret' };
  const nacos = await EmbeddedNacos.start({ auth });
  await nacos.publish('orders.yaml', 'limit: 7');
  const imports = [NacosModule.forRoot({ serverAddr: nacos.serverAddr, appName: 'orders', ...auth })];
  const app = await Test.createTestingModule({ imports }).compile();
  expect(app.get(ConfigManager).get('limit')).toBe(7);
  expect(await (await fetch(`${nacos.consoleUrl}console/page.js`)).text()).toContain(
    '/*! @codemirror/view\nMIT License',
  );
  await app.close();
  await nacos.close();
});

it('fails, and does not hang, when Nacos and ConfigService wait for each other', async () => {
  const imports = [
    withNacosConfig(ConfigModule.forRoot({ isGlobal: true, ignoreEnvFile: true })),
    NacosModule.forRootAsync({ inject: [ConfigService], useFactory: () => ({}) }),
  ];
  await expect(Test.createTestingModule({ imports }).compile()).rejects.toThrow('circular dependency');
});
