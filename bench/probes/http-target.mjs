import { once } from 'node:events';
import { createServer } from 'node:http';
import { LARGE, SMALL, streamOfChunks } from '../support/bodies.mjs';

const ENVELOPED = { code: 0, msg: 'ok', data: SMALL };
const [small, large, enveloped] = [SMALL, LARGE, ENVELOPED].map((value) => Buffer.from(JSON.stringify(value)));

const server = createServer((request, response) => {
  if (request.url === '/stream') return void streamOfChunks().pipe(response);
  response.setHeader('Content-Type', 'application/json');
  if (request.url === '/enveloped') return void response.end(request.headers.authorization ? enveloped : '{}');
  if (request.method === 'GET') return void response.end(request.url === '/large' ? large : small);
  let bytes = 0;
  request.on('data', (chunk) => (bytes += chunk.length)).on('end', () => response.end(JSON.stringify({ bytes })));
}).listen(0, '127.0.0.1');
// The clients take turns, and each should keep its connections while it waits.
server.keepAliveTimeout = 0;
await once(server, 'listening');

export const port = () => server.address().port;
