import { once } from 'node:events';
import { createServer } from 'node:http';

const BODY = JSON.stringify({ sku: 'A1', inStock: 12 });

const server = createServer((_request, response) => {
  response.setHeader('Content-Type', 'application/json').end(BODY);
}).listen(0, '127.0.0.1');
await once(server, 'listening');

export const port = () => server.address().port;
