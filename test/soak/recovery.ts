import { setTimeout as delay } from 'node:timers/promises';
import { collect, eventually } from '../support/wait.js';
import { startSoakApp } from './app.js';
import { RestartableNacos } from './restartable-nacos.js';

const OUTAGE_MS = 5000;

/**
 * Restarts a server under two apps with default periods, and times from the moment at which it accepts connections:
 * until it lists the provider's instances, until the consumer's watcher has them, and until the consumer has the edit.
 * The edit and one of the instances date from the outage. `waitMs` moves the outage against the apps' timers.
 */
export async function timeRecovery(transport: 'grpc' | 'http', waitMs: number) {
  const nacos = await RestartableNacos.start();
  await nacos.write('orders.yaml', 'limit: 1');
  const provider = await startSoakApp(nacos, { transport });
  await provider.naming.registerInstance('stock', { ip: '127.0.0.1', port: 8001 });
  const consumer = await startSoakApp(nacos, { transport, appName: 'orders' });
  const stock = collect(consumer.naming.watch('stock'));
  await eventually(() => stock.values.at(-1)?.length === 1);
  await delay(waitMs);

  await nacos.restart(async () => {
    const over = delay(OUTAGE_MS);
    await nacos.write('orders.yaml', 'limit: 2');
    void provider.naming.registerInstance('stock', { ip: '127.0.0.1', port: 8002 });
    await over;
  });
  const upAt = performance.now();
  const timeOf = (isBack: () => boolean) => eventually(isBack).then(() => Math.round(performance.now() - upAt));
  const [instances, subscriptions, config] = await Promise.all([
    timeOf(() => nacos.instances('stock').length === 2),
    timeOf(() => stock.values.at(-1)?.length === 2),
    timeOf(() => consumer.config.get('limit') === 2),
  ]);
  return { instances, subscriptions, config };
}
