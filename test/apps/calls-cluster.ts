// A primary that knows nothing of Nacos, as pm2's does. Each line that it reads starts a worker, which exits with it.
import cluster from 'node:cluster';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

cluster.setupPrimary({ exec: fileURLToPath(new URL('calls-stock.js', import.meta.url)) });
cluster.on('exit', ({ process: { pid } }) => console.log(`${pid} exited`));
createInterface(process.stdin).on('line', () => cluster.fork());
