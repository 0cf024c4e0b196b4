// A light app for tests with many processes. It acknowledges, and answers each call with its `limit`.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { z } from 'zod';
import { NacosClient } from '../../lib/client/index.js';

const { options, dataId, service } = JSON.parse(process.env.MEMBER!);
const schema = z.object({ limit: z.number(), crash: z.boolean().optional() });
const { config, naming } = await NacosClient.start({
  ...options,
  cacheDir: false,
  config: { imports: [dataId], schema },
});

config.changes$.subscribe(() => {
  console.log(`limit ${config.getNumber('limit')}`);
  // Late enough for the acknowledgement to be on the server.
  if (config.get('crash')) setTimeout(() => process.kill(process.pid, 'SIGKILL'), 1000);
});
const server = createServer((_request, response) => response.end(`${config.getNumber('limit')}`)).listen(
  0,
  '127.0.0.1',
);
await once(server, 'listening');
const { port } = server.address() as AddressInfo;
await naming.registerInstance(service, { ip: '127.0.0.1', port });
console.log(`${options.clientIp} listens on ${port}`);
