import { z } from 'zod';
import { NacosClient, type NacosClientOptions } from '../../lib/index.js';
import { QUICK } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';

export const DOCUMENT = 'shop.yaml';
export const [OLD, GOOD, BAD] = ['limit: 1\n', 'limit: 2\n', 'limit: hunter2\n'];

export async function startClient(options: NacosClientOptions) {
  const client = await NacosClient.start({ logger: false, cacheDir: false, intervals: QUICK, ...options });
  cleanup(() => client.close());
  return client;
}

/** An app that acknowledges, at the address 127.0.1.`n`. */
export function startMember(options: NacosClientOptions, n: number, dataId = DOCUMENT) {
  const config = { imports: [dataId], schema: z.object({ limit: z.number() }), acknowledge: true, ...options.config };
  return startClient({ appName: 'orders', clientIp: `127.0.1.${n}`, ...options, config });
}

/** Some apps, and an operator's client that already sees them all. */
export async function startFleet(options: NacosClientOptions, count: number, dataId = DOCUMENT) {
  const members = await Promise.all(Array.from({ length: count }, (_, n) => startMember(options, n + 1, dataId)));
  const { admin, config } = await startClient(options);
  await eventually(async () => (await admin.acknowledgements(dataId)).length === count);
  return { members, admin, config, limits: () => members.map((member) => member.config.get('limit')) };
}

/** Ends a client as the death of its process does: its sockets close, and it says nothing. */
export function crash(client: NacosClient) {
  client.parts.transport.close();
}
