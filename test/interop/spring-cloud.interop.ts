import { expect, it } from '@jest/globals';
import { Body, Controller, Get, Param, Post, Query } from '@nestjs/common';
import { ConfigManager, jasypt, remote, ServiceClient } from '../../lib/index.js';
import { createStock } from '../registration/helpers.js';
import { startNacos } from '../support/app.js';
import { eventually } from '../support/wait.js';
import { startSpring } from './spring.js';

const auth = { username: 'nacos', password: 'interop-pw' };
const MASTER_PASSWORD = 'master-pw';
const AWKWARD = '早安 a+b&c=d%';

@Controller()
class StockController {
  @Get('items/:sku')
  item(@Param('sku') sku: string, @Query('note') note: string) {
    return { sku, note, count: 42 };
  }
}

@ServiceClient('shop', { path: '/api' })
class ShopClient {
  @Post('orders/:sku')
  order(@Param('sku') _sku: string, @Body() _body: object): Promise<object> {
    return remote();
  }
}

it('a Spring Cloud Alibaba app and a Nest app call each other, and read one encrypted value', async () => {
  const nacos = await startNacos({ auth });
  const connection = { serverAddr: nacos.serverAddr, ...auth };
  await nacos.publish('shop.yaml', 'db:\n  user: shop\n');
  const stock = await createStock(
    {
      ...connection,
      config: { imports: ['shop.yaml'], decrypt: jasypt({ password: MASTER_PASSWORD }) },
      naming: { register: true, drainMs: 0, calls: { timeoutMs: 60_000 } },
    },
    { controllers: [StockController], providers: [ShopClient] },
  );
  await stock.listen();
  await stock.reaches('registered');
  const spring = await startSpring(connection, { 'jasypt.encryptor.password': MASTER_PASSWORD });

  expect(await spring('item', { sku: '苹果 1', note: AWKWARD })).toEqual({ sku: '苹果 1', note: AWKWARD, count: 42 });

  const shop = stock.app.get(ShopClient);
  await eventually(() => nacos.instances('shop').length === 1);
  expect(await shop.order(AWKWARD, { note: AWKWARD })).toEqual({ id: '9007199254740993', sku: AWKWARD, note: AWKWARD });
  await expect(shop.order('gone', {})).rejects.toMatchObject({
    service: 'shop',
    status: 409,
    body: { reason: 'sold out' },
  });

  const config = stock.app.get(ConfigManager);
  expect([...(await spring('property', { key: 'db.user' })), config.get('db.user')]).toEqual(['shop', 'shop']);
  const [ciphertext] = await spring('encrypt', { text: AWKWARD });
  await nacos.publish('shop.yaml', `db:\n  user: shop\n  password: ENC(${ciphertext})\n`);
  await eventually(() => expect(config.get('db.password')).toBe(AWKWARD));
  await eventually(async () => expect(await spring('property', { key: 'db.password' })).toEqual([AWKWARD]), 60_000);
}, 480_000);
