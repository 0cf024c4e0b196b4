import type { Observable } from 'rxjs';
import type { EmbeddedNacos } from '../../tools/embedded/index.js';
import type { Instance, NacosModuleOptions } from '../../lib/index.js';
import { startApp, startNacos } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { RecordingLog } from '../support/recording-log.js';
import { collect, eventually } from '../support/wait.js';

export const ACCOUNT = { username: 'orders', password: 'p+w%d&x#1' };

/** Short waits. The polling job keeps its three minutes, so that it cannot hide a lost change. */
export const HASTY = { requestTimeoutMs: 250, intervals: { healthCheckMs: 50, failoverMs: 30 } };

type ServerOptions = Parameters<typeof EmbeddedNacos.start>[0];

/** A server behind a proxy. After a restart it has the given documents, and knows no client and no instance. */
export async function startScene(transport: 'grpc' | 'http', serverOptions: ServerOptions = {}) {
  const first = await startNacos(serverOptions);
  const proxy = await FaultProxy.start(first);
  // Nest has one logger a process.
  const log = new RecordingLog();
  const { username, password } = serverOptions.auth ?? {};
  const scene = {
    nacos: first,
    proxy,
    /** An app that reaches the server through the proxy. */
    app: (options: NacosModuleOptions = {}, more?: Parameters<typeof startApp>[1]) =>
      startApp({ ...HASTY, serverAddr: proxy.serverAddr, transport, username, password, ...options }, { log, ...more }),
    /** An app that the proxy's faults do not touch, and that does not outlive a restart. */
    directApp: () => startApp({ serverAddr: scene.nacos.serverAddr, username, password, cacheDir: false }, { log }),
    /** The proxy refuses until the test restores it. */
    restart: async (documents: Record<string, string> = {}) => {
      await proxy.refuse();
      await scene.nacos.close();
      scene.nacos = await startNacos(serverOptions);
      for (const [dataId, content] of Object.entries(documents)) await scene.nacos.publish(dataId, content);
      proxy.targetPort = scene.nacos.port;
    },
  };
  return scene;
}

export function at(port: number, more = {}) {
  return { ip: '127.0.0.1', port, ...more };
}

export function portsOf(instances: readonly Instance[]) {
  return instances.map(({ port }) => port).sort((a, b) => a - b);
}

export function watchPorts(source: Observable<readonly Instance[]>) {
  const seen = collect(source);
  const lists = () => seen.values.map(portsOf);
  const reaches = (ports: number[]) =>
    eventually(() => {
      if (lists().at(-1)?.join() !== ports.join())
        throw new Error(`Wanted [${ports.join()}]: ${JSON.stringify(lists())}`);
    });
  return { lists, reaches, stop: seen.stop };
}

type App = Awaited<ReturnType<typeof startApp>>;

export function untilState({ transport }: App, state: string, side: 'config' | 'naming' = 'naming') {
  return eventually(() => transport[side].connection.state.state === state);
}

/** Makes a few round trips on the naming link, so that what was due before has happened. */
export async function afterRequests({ naming }: App, count = 3) {
  for (let done = 0; done < count; done++) await eventually(() => naming.getServices());
}
