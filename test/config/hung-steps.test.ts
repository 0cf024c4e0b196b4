import { expect, test } from '@jest/globals';
import { z } from 'zod';
import type { NacosModuleOptions } from '../../lib/index.js';
import { eventually } from '../support/wait.js';
import { nacosWith, startOrders } from './support.js';

test('a filter, a decrypt or a schema that never ends fails its edit, and the edits of other layers go on', async () => {
  const hung = new Set<string>();
  const hangIn = (way: string) => async (text: string) =>
    text.includes('hang') ? new Promise<string>(() => hung.add(way)) : text;
  const ways: NacosModuleOptions['config'][] = [
    { filters: [{ afterRead: hangIn('filter') }] },
    { decrypt: hangIn('decrypt') },
    { decrypt: (text) => text, schema: z.object({ key: z.string().refine(hangIn('schema')) }) },
  ];
  const nacos = await nacosWith({ 'keys.yaml': 'key: first', 'orders.yaml': 'n: 1' });
  const { serverAddr } = nacos;
  const apps = await Promise.all(
    ways.map((way) => startOrders({ serverAddr, cacheDir: false, config: { imports: ['keys.yaml'], ...way } })),
  );
  await nacos.publish('keys.yaml', 'key: ENC(hang)');
  await eventually(() => hung.size === ways.length);
  await nacos.publish('orders.yaml', 'n: 2');

  for (const { config, statusOf } of apps) {
    await eventually(() => expect([config.get('key'), config.get('n')]).toEqual(['first', 2]), 60_000);
    await eventually(() => expect(statusOf('keys.yaml').rejection?.reason).toContain('did not end within 10000 ms'));
  }
}, 90_000);
