import { describe, expect, it } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { startBackend, startCaller } from '../../calls/helpers.js';
import { COUNT, mcpOf, registerAt, RESERVE, serverOf } from '../../registration/mcp/helpers.js';
import { startApp, startNacos } from '../../support/app.js';
import { eventually } from '../../support/wait.js';
import { confirm, expectTexts, follow, openConsole, press, serviceRoute, shows } from './browser.js';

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

    await shows(row, 'Bring online');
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

    await list(7001, { metadata: { zone: 'east', version: '2' } });
    await nacos.updateInstance('stock', { ip: '127.0.0.1', port: 7001, healthy: false });
    await expectTexts(page.locator('.pair'), ['zone=west', 'version=2', 'lane=a=b, c']);
    await shows(page, 'Unhealthy');
    await press(page, 'Edit');
    await confirm(page, 'Undo all edits');
    await expectTexts(page.locator('.pair'), ['zone=east', 'version=2']);
    expect(nacos.instances('stock')).toMatchObject([{ weight: 1, healthy: true }]);

    await unlist(7001);
    await shows(page, 'This service has no instances');
  });
});

it('draws which app subscribes to which service, over gRPC and HTTP', async () => {
  const { nacos, naming, list } = await startCaller({ appName: 'orders' });
  const gateway = await startApp({ appName: 'gateway', serverAddr: nacos.serverAddr, transport: 'http' });
  await list(7001);
  for (const service of ['stock', 'stokc', 'orders']) naming.watch(service).subscribe();
  gateway.naming.watch('orders').subscribe();
  const page = await openConsole(nacos, { view: 'subscriptions' });
  const expectArrows = (selector: string, ...arrows: string[]) =>
    eventually(async () =>
      expect(await page.locator(selector).evaluateAll((paths) => paths.map((path) => path.ariaLabel))).toEqual(arrows),
    );
  await expectArrows('path', 'gateway → orders', 'orders → stock', 'orders → stokc');
  await page.getByRole('button', { name: 'gateway' }).focus();
  await expectArrows('.picked', 'gateway → orders');
  await shows(page.getByRole('link', { name: 'stokc' }), '0 / 0');
  await follow(page, /stock\s*1 \/ 1/);
  await shows(page, '127.0.0.1:7001');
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
