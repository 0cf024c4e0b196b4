import { describe, expect, it } from '@jest/globals';
import type { Page, Route } from 'playwright-core';
import { firstValueFrom, share } from 'rxjs';
import { startBackend, startCaller } from '../../calls/helpers.js';
import { connect, register } from '../embedded/helpers.js';
import { COUNT, mcpOf, registerAt, RESERVE, serverOf } from '../../registration/mcp/helpers.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { tempDir } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';
import { confirm, expectTexts, follow, openConsole, press, serviceRoute, shows } from './browser.js';

const ADDRESS = { ip: '127.0.0.1', port: 7001 };

async function openStock(...ports: number[]) {
  const nacos = await startNacos();
  const client = await connect(nacos);
  for (const port of ports) await register(client, port, {}, 'PersistentInstanceRequest');
  return { nacos, page: await openConsole(nacos, serviceRoute('stock')) };
}

function expectArrows(page: Page, selector: string, ...arrows: string[]) {
  return eventually(async () =>
    expect(await page.locator(selector).evaluateAll((paths) => paths.map((path) => path.ariaLabel))).toEqual(arrows),
  );
}

describe('an instance', () => {
  it('gets no calls while it is offline', async () => {
    const { nacos, http, list } = await startCaller({ appName: 'orders' });
    const [first, second] = [await startBackend(), await startBackend()];
    await list(first.port);
    await list(second.port);
    const calledPorts = async () => {
      const ports = new Set<number>();
      for (let call = 0; call < 30; call++) ports.add((await firstValueFrom(http.get('http://stock/'))).data.port);
      return ports;
    };
    const expectCalled = (...ports: number[]) =>
      eventually(async () => expect(await calledPorts()).toEqual(new Set(ports)));
    await expectCalled(first.port, second.port);

    const page = await openConsole(nacos, serviceRoute('stock'));
    const row = page.getByRole('row', { name: `127.0.0.1:${first.port}` });
    await shows(page, 'Subscribers: orders');
    await press(row, 'Take offline');
    await shows(page.locator('.list'), '1 / 2');
    await expectCalled(second.port);
    const requestsBefore = first.seen.requests;
    await calledPorts();
    expect(first.seen.requests).toBe(requestsBefore);

    await expectTexts(row.locator('[aria-busy=false]'), ['Bring online']);
    await page.keyboard.press('Enter');
    await expectCalled(first.port, second.port);
  });

  it('shows its health, and takes a weight and metadata until the edits are undone', async () => {
    const { nacos, list, unlist } = await startCaller();
    await list(7001, { metadata: { zone: 'east', version: '1' } });
    const page = await openConsole(nacos, serviceRoute('stock'));
    const dialog = page.getByRole('dialog');
    await press(page, 'Edit');
    await dialog.getByLabel('Weight').fill('2.5');
    await dialog.getByLabel('zone').fill('west');
    await dialog.getByLabel('New key').fill('lane');
    await dialog.getByLabel('Its value').fill('a=b, c');
    await confirm(page, 'Save');
    expect(nacos.instances('stock')).toMatchObject([{ weight: 2.5, metadata: { zone: 'west', lane: 'a=b, c' } }]);

    await list(7001, { metadata: { zone: 'east', version: '2', build: '7' } });
    await nacos.updateInstance('stock', { ip: '127.0.0.1', port: 7001, healthy: false });
    await expectTexts(page.locator('.pair'), ['zone=west', 'version=1', 'build=7', 'lane=a=b, c']);
    await shows(page, 'Unhealthy');
    await press(page, 'Edit');
    await press(dialog, 'Remove lane');
    await confirm(page, 'Save');
    await expectTexts(page.locator('.pair'), ['zone=west', 'version=1', 'build=7']);

    await press(page, 'Take offline');
    await shows(page, 'Bring online');
    await press(page, 'Edit');
    await confirm(page, 'Undo all edits');
    await expectTexts(page.locator('.pair'), ['zone=east', 'version=2', 'build=7']);
    expect(nacos.instances('stock')).toMatchObject([{ weight: 1, healthy: true, enabled: false }]);

    await unlist(7001);
    await shows(page, 'This service has no instances');
  });

  it('that is persistent has its edits undone after a restart too', async () => {
    const dir = tempDir();
    const first = await startNacos({ dir });
    await register(await connect(first), 7001, { metadata: { zone: 'east' } }, 'PersistentInstanceRequest');
    await first.updateInstance('stock', { ...ADDRESS, weight: 3, metadata: { zone: 'west' } });
    await first.close();
    const nacos = await startNacos({ dir });
    const page = await openConsole(nacos, serviceRoute('stock'));
    await shows(page, 'zone=west');
    await press(page, 'Edit');
    await confirm(page, 'Undo all edits');
    expect(nacos.instances('stock')).toMatchObject([{ weight: 1, metadata: { zone: 'east' } }]);
  });

  it('is not saved over an edit that its dialog did not show', async () => {
    const { nacos, page } = await openStock(7001);
    const dialog = page.getByRole('dialog');
    await press(page, 'Edit');
    await dialog.getByLabel('Weight').fill('2');
    await nacos.updateInstance('stock', { ...ADDRESS, metadata: { lane: 'canary' } });
    await press(dialog, 'Save');
    await shows(dialog, 'nothing was written');
    await confirm(page, 'Save');
    expect(nacos.instances('stock')).toMatchObject([{ weight: 2, metadata: { lane: 'canary' } }]);
  });

  it('goes offline once on a double click, and its button is busy until then', async () => {
    const { nacos, page } = await openStock(7001);
    const held: Route[] = [];
    await page.route('**/api/switch-instance', (route) => void held.push(route));
    await page.getByRole('button', { name: 'Take offline' }).hover();
    const click = async (clickCount: number) => {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
    };
    await click(1);
    await expectTexts(page.locator('[aria-busy=true]'), ['Take offline']);
    await (await eventually(() => held[0] ?? false)).continue();
    await expectTexts(page.locator('[aria-busy=false]'), ['Bring online']);
    await click(2);
    // The page has handled the click by the time of its next request.
    await page.waitForResponse('**/api/service?*');
    expect([held.length, nacos.instances('stock')[0].enabled]).toEqual([1, false]);
  });

  it('is found by the state that its row shows', async () => {
    const { nacos, page } = await openStock(7001, 7002);
    await nacos.updateInstance('stock', { ...ADDRESS, healthy: false });
    for (const [search, ...ports] of [
      ['Healthy', 7002],
      ['unhealthy', 7001],
      ['persist', 7001, 7002],
    ]) {
      await page.getByRole('searchbox', { name: 'Search instances' }).fill(String(search));
      await expectTexts(
        page.locator('tbody td:first-child'),
        ports.map((port) => `127.0.0.1:${port}`),
      );
    }
  });
});

it('draws which app subscribes to which service, over gRPC and HTTP', async () => {
  const { nacos, naming, list } = await startCaller({ appName: 'orders' });
  const gateway = await startApp({ appName: 'gateway', serverAddr: nacos.serverAddr, transport: 'http' });
  await list(7001);
  for (const service of ['stock', 'stokc']) naming.watch(service).subscribe();
  gateway.naming.watch('orders').subscribe();
  const page = await openConsole(nacos, { view: 'subscriptions' });
  await expectArrows(page, 'path', 'gateway → orders', 'orders → stock', 'orders → stokc');
  await page.getByRole('button', { name: 'gateway' }).focus();
  await expectArrows(page, '.picked', 'gateway → orders');
  await shows(page.getByRole('link', { name: 'stokc' }), '0 / 0');
  await follow(page, /stock\s*1 \/ 1/);
  await shows(page, '127.0.0.1:7001');
});

it.each(TRANSPORTS)(
  'draws an arrow to a namesake in another group, and none to the own service, over %s',
  async (transport) => {
    const nacos = await startNacos();
    const { naming } = await startApp({ appName: 'pay', serverAddr: nacos.serverAddr, transport });
    await naming.registerInstance('pay', ADDRESS);
    for (const service of ['pay', 'BANK@@pay'])
      await firstValueFrom(naming.watch(service).pipe(share({ resetOnRefCountZero: false })));
    await expectArrows(await openConsole(nacos, { view: 'subscriptions' }), 'path', 'pay → BANK@@pay');
  },
);

it('shows the version that agents get after a rollback, and keeps two switches at once', async () => {
  const nacos = await startNacos({ dir: tempDir() });
  const deploy = async (version: string, port: number) => {
    const replica = mcpOf(await startApp({ serverAddr: nacos.serverAddr, ...registerAt('stock', port) }));
    await replica.registration.register();
    await replica.mcp.register(serverOf('inventory', { version, tools: [COUNT, RESERVE] }));
    return replica;
  };
  const { mcp } = await deploy('1.0.0', 7001);
  await (await deploy('2.0.0', 7002)).app.close();
  const page = await openConsole(nacos, { view: 'mcp' });
  await follow(page, /inventory\s*1.0.0/);
  const held: Route[] = [];
  await page.route('**/api/switch-tool', (route) => void held.push(route));
  for (const name of ['count', 'reserve']) await press(page.getByRole('row', { name }), 'Switch off');
  await eventually(() => held.length === 2);
  await Promise.all(held.map((route) => route.continue()));
  await expectTexts(page.locator('tbody .badge'), ['Off', 'Off']);
  expect(await mcp.resolve('inventory')).toMatchObject({
    version: '1.0.0',
    tools: [{ enabled: false }, { enabled: false }],
  });
  await page.getByLabel('Version').selectOption('2.0.0');
  await shows(page, 'Agents get version 1.0.0');
});

it('switches a tool of an MCP server off', async () => {
  const nacos = await startNacos();
  const { mcp, registration } = mcpOf(await startApp({ serverAddr: nacos.serverAddr, ...registerAt('stock', 7001) }));
  await registration.register();
  await mcp.register(serverOf('inventory', { tools: [COUNT, RESERVE] }));
  const page = await openConsole(nacos, { view: 'mcp' });
  await follow(page, 'inventory');
  await press(page.getByRole('row', { name: 'reserve' }), 'Switch off');
  await expectTexts(page.locator('tbody .badge'), ['On', 'Off']);
  await eventually(async () =>
    expect((await mcp.resolve('inventory')).tools.map(({ enabled }) => enabled)).toEqual([true, false]),
  );
  await follow(page, 'Endpoints');
  await shows(page, '127.0.0.1:7001');
});
