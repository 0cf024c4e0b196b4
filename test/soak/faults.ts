import type { Action } from './feature.js';
import type { SoakServer } from './server.js';

const FREEZE_MS = 500;
const WRITES =
  /InstanceRequest|Config(?:Publish|Query|BatchListen)Request|SubscribeService|FuzzyWatchRequest|McpServerRequest|(?:POST|PUT|DELETE) \/nacos\/v[13]\/(?:ns|cs\/configs\?|client\/ns|admin)/;

/** By name: the faults of one app's network, of the app, and of the server. */
export function faultsOf(server: SoakServer): Record<string, Action> {
  const ofServer = Object.entries(server.faults).map(([name, fault]): [string, Action] => [
    name,
    ({ username }) => fault(username),
  ]);
  return {
    cut: ({ proxy }) => proxy.cut(),
    refuse: ({ proxy }) => proxy.refuse(),
    silence: ({ proxy }) => proxy.silence(),
    'half-close': ({ proxy }) => proxy.halfClose(),
    slow: ({ proxy }) => (proxy.delayMs = 250 * server.slowness),
    stall: ({ proxy }) => proxy.stallAt(WRITES),
    trickle: ({ proxy }) => (proxy.bytesPerSecond = 1000),
    freeze: ({ proxy }) => {
      // The event loop stops past the request timeout. Afterwards the server goes on, and still hears nothing from this app.
      proxy.pause();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, FREEZE_MS * server.slowness);
    },
    ...Object.fromEntries(ofServer),
  };
}
