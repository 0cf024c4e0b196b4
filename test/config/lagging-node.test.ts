import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { TRANSPORTS } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { collect, eventually } from '../support/wait.js';
import { nacosWith, startOrders } from './support.js';

test.each(TRANSPORTS)('over %s, the older version of a node that lags is held off', async (transport) => {
  const lagging = await nacosWith({ 'orders.yaml': 'n: 1' });
  // HTTP gives the time of a change in whole seconds.
  await delay(1100);
  const current = await nacosWith({ 'orders.yaml': 'n: 3' });
  const [first, second] = [await FaultProxy.start(current), await FaultProxy.start(lagging)];
  await second.refuse();
  const serverAddr = `${first.serverAddr},${second.serverAddr}`;
  const { config, status } = await startOrders({ serverAddr, transport, cacheDir: false });
  const seen = collect(config.watch('n'));
  await second.restore();
  await first.refuse();
  await eventually(() => expect(JSON.stringify(status.summary().problems)).toContain('older version'));
  await lagging.publish('orders.yaml', 'n: 4');

  await eventually(() => expect(seen.values).toEqual([3, 4]));
});
