// Closes a server that has every kind of timer and socket open. The process must then exit by itself.
import { connect as connectSocket } from 'node:net';
import { EmbeddedNacos } from '../../../tools/embedded/index.js';
import { eventually } from '../../support/wait.js';
import { connect, http, listen, register, SERVICE } from './helpers.js';

const HOUR_MS = 3_600_000;
const names = [
  'beatTimeoutMs',
  'beatExpiryMs',
  'longPollMinMs',
  'detectionIdleMs',
  'ackWaitMs',
  'retentionMs',
  'fileSettleMs',
];
const server = await EmbeddedNacos.start({
  dir: process.argv[2],
  timings: Object.fromEntries(names.map((name) => [name, HOUR_MS])),
});
const client = await connect(server);
client.ackWith = () => undefined;
await Promise.all([
  register(client, 7001),
  listen(client),
  client.call('SubscribeServiceRequest', { ...SERVICE, subscribe: true }),
]);
await http(server, 'POST /v1/ns/instance', { serviceName: 'orders', ip: '127.0.0.1', port: 7002 });
const poll = { 'Listening-Configs': 'held\u0002DEFAULT_GROUP\u0002\u0001' };
http(server, 'POST /v1/cs/configs/listener', poll, { headers: { 'Long-Pulling-Timeout': '1' } }).catch(() => {});
for (const port of [server.port, server.port + 1000])
  connectSocket(port, '127.0.0.1')
    .on('error', () => {})
    .resume();
await eventually(() => server.listenerCount('held') === 1);
await server.publish('app.yaml', 'a: 1');
await server.close();
