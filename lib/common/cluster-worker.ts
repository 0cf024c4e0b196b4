import type { Cluster } from 'node:cluster';

/** Whether this process is a worker of a Node or pm2 cluster. `node:cluster` is slow to load, so it loads only here. */
export function isClusterWorker(): boolean {
  return (process.getBuiltinModule('node:cluster') as unknown as Cluster).isWorker;
}
