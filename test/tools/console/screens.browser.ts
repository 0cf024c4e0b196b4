// Every view, checked with axe. `SCREENSHOTS=folder npm run test:console -- -t screens` also saves a picture of each.
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { describe, expect, it } from '@jest/globals';
import type { Page } from 'playwright-core';
import { z } from 'zod';
import type { EmbeddedNacos } from '../../../tools/embedded/index.js';
import { WORDS } from '../../../tools/console/words.js';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import { connect, DOCUMENT, http, listen, SERVICE } from '../embedded/helpers.js';
import { COUNT, mcpOf, registerAt, RESERVE, serverOf } from '../../registration/mcp/helpers.js';
import { startApp, startNacos } from '../../support/app.js';
import { eventually } from '../../support/wait.js';
import {
  checkLayout,
  checkScreen,
  documentRoute,
  editorOf,
  expectTexts,
  follow,
  openConsole,
  press,
  replaceText,
  shows,
} from './browser.js';

const TIMEOUT_MS = 300_000;
const MANY = Array.from({ length: 1000 }, (_, index) => index);
const ORDERS = readFileSync('sample/shop/config/orders.yaml', 'utf8');

const SPRING_METADATA = {
  lane: 'canary',
  'preserved.register.source': 'SPRING_CLOUD',
  'management.endpoints.web.base-path': '/actuator',
  IPv6: '[2001:db8:85a3:8d3:1319:8a2e:370:7348]',
};

/** Follows a link, waits for a text, and checks the screen. */
async function visit(page: Page, link: string | RegExp, text: string | RegExp, name: string) {
  await follow(page, link);
  await shows(page, text);
  await checkScreen(page, name);
}

/** A listener that costs much less than a gRPC client. The server's end cuts it. */
function holdLongPoll({ consoleUrl }: EmbeddedNacos, appName: string, md5: string) {
  const query = new URLSearchParams({ 'Listening-Configs': `app.yaml\u0002DEFAULT_GROUP\u0002${md5}\u0001` });
  const headers = { 'Long-Pulling-Timeout': TIMEOUT_MS, 'Client-AppName': appName };
  request(`${consoleUrl}v1/cs/configs/listener?${query.toString()}`, { method: 'POST', headers, agent: false })
    .on('error', () => {})
    .end();
}

async function startShop() {
  const nacos = await startNacos();
  const { serverAddr } = nacos;
  for (const name of ['common.yaml', 'orders.yaml', 'stock.yaml']) {
    await nacos.publish(name, readFileSync(`sample/shop/config/${name}`, 'utf8'));
  }
  await nacos.publish('orders.yaml', ORDERS.replace('2.50', '2.75'), { tag: 'canary' });
  await nacos.publish('rates.json', '{ "EUR": 1 }', { group: 'PAYMENTS' });
  const orders = await startApp({ appName: 'orders', serverAddr, config: { imports: ['common.yaml', 'orders.yaml'] } });
  const schema = z.looseObject({ orders: z.looseObject({ greeting: z.string().startsWith('Welcome') }) });
  await startApp({
    appName: 'checkout',
    clientIp: '127.0.0.1',
    serverAddr,
    config: { imports: ['common.yaml', 'orders.yaml'], acknowledge: true, schema },
  });
  const stock = mcpOf(await startApp({ appName: 'stock', serverAddr, ...registerAt('stock', 7001) }));
  await stock.registration.register();
  await stock.mcp.register(serverOf('inventory', { description: 'What is in stock.', tools: [COUNT, RESERVE] }));
  await orders.naming.registerInstance('stock', { ip: '127.0.0.1', port: 7002, metadata: SPRING_METADATA });
  await nacos.updateInstance('stock', { ip: '127.0.0.1', port: 7002, enabled: false });
  for (const service of ['stock', 'payments']) orders.naming.watch(service).subscribe();
  return nacos;
}

describe('screens', () => {
  it(
    'with nothing in the server',
    async () => {
      const page = await openConsole(await startNacos());
      await visit(page, 'Documents', 'has no documents', 'empty-documents');
      await press(page, 'New document');
      await page.keyboard.type('orders.yaml');
      await checkScreen(page, 'empty-new-document');
      await page.keyboard.press('Enter');
      await expectTexts(page.locator('.cm-content:focus'), ['']);
      await checkScreen(page, 'empty-content');
      await visit(page, 'History', 'No change', 'empty-history');
      await visit(page, 'Gray releases', 'No gray release', 'empty-gray');
      await visit(page, 'Clients', 'No client listens', 'empty-clients');
      await visit(page, 'Services', 'No service is', 'empty-services');
      await visit(page, 'Subscriptions', 'No app subscribes', 'empty-subscriptions');
      await visit(page, 'MCP servers', 'No MCP server', 'empty-mcp');
    },
    TIMEOUT_MS,
  );

  it(
    'with 1,000 of everything',
    async () => {
      const nacos = await startNacos({ timings: { retentionMs: TIMEOUT_MS } });
      const longText = MANY.map((line) => `key${line}: value ${line}`).join('\n');
      const client = await connect(nacos);
      for (const index of MANY) {
        await nacos.publish(`service-${index}${index === 3 ? '-long'.repeat(30) : ''}.yaml`, `port: ${index}`, {
          group: `TEAM_${index % 8}`,
        });
        await nacos.publish('app.yaml', `revision: ${index}\n${longText}`);
        const service = { namespace: 'public', groupName: 'DEFAULT_GROUP', serviceName: `service-${index}` };
        await client.call('InstanceRequest', {
          ...service,
          type: 'registerInstance',
          instance: { ip: '127.0.0.1', port: 1 },
        });
        await http(nacos, 'GET /v1/ns/instance/list', {
          serviceName: service.serviceName,
          app: `app-${Math.floor(index / 3)}`,
        });
      }
      const instances = MANY.map((index) => ({
        ip: '127.0.0.1',
        port: 7000 + index,
        healthy: index % 7 !== 3,
        metadata: { zone: `zone-${index % 3}` },
      }));
      await client.call('BatchInstanceRequest', { ...SERVICE, type: 'batchRegisterInstance', instances });
      await listen(client, DOCUMENT, md5Of('an older text'));
      for (const index of MANY.slice(1)) holdLongPoll(nacos, `app-${index}`, md5Of(`revision: 999\n${longText}`));
      await eventually(() => nacos.listenerCount('app.yaml') === 1000, 60_000);
      const { mcp, registration } = mcpOf(
        await startApp({ appName: 'tools', serverAddr: nacos.serverAddr, ...registerAt('tools', 7001) }),
      );
      await registration.register();
      await mcp.register(serverOf('toolbox', { tools: MANY.map((index) => ({ ...COUNT, name: `count-${index}` })) }));

      const page = await openConsole(nacos, documentRoute('app.yaml'));
      await shows(page, 'revision');
      await eventually(async () => expect(await page.locator('.list a').count()).toBeGreaterThan(1000));
      await checkScreen(page, 'many-documents');
      await replaceText(
        page,
        `revision: 999\n${longText.replace('value 7\n', 'seven\n').replace('value 990', 'almost')}`,
      );
      await press(page, 'Review and publish');
      await expectTexts(page.locator('.cm-deletedLine'), ['key7: value 7', 'key990: value 990']);
      await checkScreen(page, 'many-diff');
      await press(page, 'Cancel');
      await page.getByRole('searchbox').fill('port: 98');
      await eventually(async () => expect(await page.locator('.list a').count()).toBe(11));
      await visit(page, 'History', 'Show more (100 / 1000)', 'many-history');
      await visit(page, 'Clients', 'Behind', 'many-clients');
      await follow(page, 'Services');
      await visit(page, /^stock \d/, 'Show more (100 / 1000)', 'many-services');
      await page.getByRole('searchbox', { name: 'Search instances' }).fill(':7999');
      await expectTexts(page.locator('tbody td:first-child'), ['127.0.0.1:7999']);
      await visit(page, 'Subscriptions', 'Show more (100 / 1000)', 'many-subscriptions');
      await press(page, 'Show more (100 / 1000)');
      await shows(page, 'Show more (200 / 1000)');
      await follow(page, 'MCP servers');
      await visit(page, 'toolbox', 'count-99', 'many-mcp');
    },
    TIMEOUT_MS,
  );

  it(
    'of a small shop',
    async () => {
      const nacos = await startShop();
      const page = await openConsole(nacos, documentRoute('orders.yaml'));
      await replaceText(page, ORDERS.replace('unit-price: ', 'unit-price：'));
      await nacos.publish('orders.yaml', ORDERS.replace('Welcome to', 'Hello from'));
      await shows(page, 'Your text is kept');
      await checkScreen(page, 'shop-conflict');
      await press(page, 'Review and publish');
      await page.getByRole('dialog').getByRole('combobox').selectOption('betaIps');
      await checkScreen(page, 'shop-review');
      await press(page, 'Cancel');
      await visit(page, 'Gray releases', 'Tag: canary', 'shop-gray');
      await follow(page, 'Services');
      await visit(page, /^stock \d/, 'lane=canary', 'shop-services');
      await press(page.getByRole('row', { name: '7002' }), 'Edit');
      await checkScreen(page, 'shop-instance');
      await press(page, 'Cancel');
      await visit(page, 'Subscriptions', 'payments', 'shop-subscriptions');
      await follow(page, 'MCP servers');
      await visit(page, 'inventory', 'Reserves one item', 'shop-mcp');
    },
    TIMEOUT_MS,
  );

  it.each([
    ['en-US', 0],
    ['zh-CN', 1],
  ] as const)(
    'fit a wide, a narrow and a phone’s window in %s',
    async (locale, column) => {
      const nacos = await startShop();
      const page = await openConsole(nacos, documentRoute('orders.yaml'), { locale });
      const word = (name: keyof typeof WORDS) => WORDS[name][column];
      const check = async (text: string, name: string) => {
        await shows(page, text);
        for (const width of [390, 760, 960, 1280]) {
          await page.setViewportSize({ width, height: 720 });
          await checkLayout(page, `${locale}-${width}-${name}`);
        }
      };
      const checkDialog = async (opener: keyof typeof WORDS, name: string) => {
        await page
          .getByRole('button', { name: word(opener), exact: true })
          .last()
          .click();
        await page.getByRole('dialog').waitFor();
        await check(word('cancel'), name);
      };
      const checkView = async (link: string | RegExp, text: string, name: string) => {
        await follow(page, link);
        await check(text, name);
      };

      await replaceText(page, ORDERS.replace('Welcome to', 'Hello from'));
      await checkDialog('review', 'review');
      await press(page.getByRole('dialog'), word('publish'));
      await shows(page, word('rejected'));
      await replaceText(page, ORDERS.replace('2.50', '[2.50'));
      await check('does not parse', 'content');
      await checkView(word('clients'), word('received'), 'clients');
      await checkView(word('history'), word('created'), 'history');
      await checkView(word('gray'), 'canary', 'gray');
      await checkDialog('promote', 'promote');
      await page.keyboard.press('Escape');
      await checkDialog('newDocument', 'new-document');
      await page.keyboard.press('Escape');
      await follow(page, new RegExp(`^${word('services')}`));
      await checkView(/^stock \d/, 'SPRING_CLOUD', 'services');
      await checkDialog('edit', 'instance');
      await page.keyboard.press('Escape');
      await checkView(word('subscriptions'), 'payments', 'subscriptions');
      await follow(page, word('mcp'));
      await follow(page, 'inventory');
      await shows(page, 'Reserves one item');
      await expectTexts(page.locator('tbody .badge'), [word('on'), word('on')]);
      await check('inventory', 'mcp');
    },
    TIMEOUT_MS,
  );

  it(
    "in Chinese by the browser's language, dark and narrow, and in English by choice",
    async () => {
      const page = await openConsole(await startShop(), documentRoute('orders.yaml'), {
        locale: 'zh-CN',
        colorScheme: 'dark',
      });
      await editorOf(page).press('ControlOrMeta+f');
      await shows(page, '全部替换');
      await checkScreen(page, 'chinese-dark');
      await page.setViewportSize({ width: 600, height: 800 });
      await checkScreen(page, 'chinese-narrow');
      await press(page, 'English');
      await shows(page, 'Review and publish');
      await page.reload();
      await shows(page, 'Review and publish');
      expect(await page.locator('html').getAttribute('lang')).toBe('en');
    },
    TIMEOUT_MS,
  );
});
