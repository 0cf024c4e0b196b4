import { describe, expect, test } from '@jest/globals';
import { startNacos, TRANSPORTS } from '../support/app.js';
import { startChild } from '../support/child.js';
import { deadAddress, FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';
import { startBlackHole } from './black-hole.js';
import { ACCOUNT } from './scene.js';

function startClient(options: object) {
  return startChild('test/apps/fault-client.ts', { args: [JSON.stringify(options)] });
}

async function closeAndExit(child: ReturnType<typeof startChild>) {
  child.process.stdin.end();
  await child.printed(/closed/);
  await eventually(() => child.process.exitCode !== null, 10_000);
  return child.exited;
}

describe('as a process', () => {
  test('two apps on one host follow their own servers, outlive throwing handlers, and exit after close', async () => {
    await Promise.all(
      TRANSPORTS.map(async (transport) => {
        const nacos = await startNacos({ auth: ACCOUNT });
        await nacos.publish('orders.yaml', `limit: ${transport}`);
        const child = startClient({ serverAddr: nacos.serverAddr, transport, appName: 'orders', ...ACCOUNT });
        await child.printed(/^value /m);
        for (const limit of ['早安 🌅', 'last']) {
          await nacos.publish('orders.yaml', `limit: ${limit}`);
          await child.printed(new RegExp(`value "${limit}"`));
        }
        await child.printed(/a handler threw/);
        await child.printed(/a handler rejected/);
        await eventually(() => nacos.instances('orders').length === 1);

        expect(await closeAndExit(child)).toEqual({ code: 0, signal: null });
        expect(child.stdout.match(/^value .*/gm)).toEqual([`value "${transport}"`, 'value "早安 🌅"', 'value "last"']);
        expect(child.output).not.toContain(ACCOUNT.password);
        await eventually(() => nacos.instances('orders').length === 0);
      }),
    );
  });

  test('an app exits after close while a firewall drops its attempts to connect', async () => {
    const port = await startBlackHole();
    await Promise.all(
      TRANSPORTS.map(async (transport) => {
        const child = startClient({
          serverAddr: `127.0.0.1:${port}`,
          grpcPort: port,
          transport,
          requestTimeoutMs: 200,
        });
        await child.printed(/Still trying/);
        expect(await closeAndExit(child)).toEqual({ code: 0, signal: null });
      }),
    );
  });

  test('200 apps, some closed while still connecting, leave no socket and no timer', async () => {
    const nacos = await startNacos({ auth: ACCOUNT });
    const silent = await FaultProxy.start(nacos);
    silent.silence();
    const addresses = [nacos.serverAddr, silent.serverAddr, await deadAddress()];
    const child = startChild('test/apps/fault-many-clients.ts', { args: [JSON.stringify({ addresses, ...ACCOUNT })] });
    expect(await child.exited).toEqual({ code: 0, signal: null });
    expect(child.output).toBe('left []\n');
    await eventually(() => silent.openConnections() === 0 && nacos.subscriberCount('stock') === 0);
  });
});
