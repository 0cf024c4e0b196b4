// The official client opens UDP on every interface and a fixed TCP port, and the Rust binding connects a UDP socket to a
// public address to learn its own. So the peers run only where nothing but loopback exists.
import { spawnSync } from 'node:child_process';

/** The Rust binding needs a route for its `connect`. This one ends on the namespace's own loopback. */
const SET_UP = 'ip link set lo up && ip route add default dev lo && exec "$@"';

export function isolated(command) {
  const asRoot = process.getuid?.() === 0 ? [] : ['--map-root-user'];
  return ['unshare', '--net', ...asRoot, 'sh', '-c', SET_UP, 'sh', ...command];
}

export function canIsolate() {
  const [program, ...args] = isolated(['true']);
  return spawnSync(program, args).status === 0;
}
