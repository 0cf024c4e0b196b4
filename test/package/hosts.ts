import { readFileSync } from 'node:fs';
import { execute, install } from './commands.js';

export const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

export const PEERS = Object.keys(manifest.peerDependencies);
export const REQUIRED_PEERS = PEERS.filter((name) => !manifest.peerDependenciesMeta[name]?.optional);

const splitRange = (name: string): string[] => manifest.peerDependencies[name].split(' || ');

/** Both ends of each major of Nest that the peer range allows. */
export const HOSTS = splitRange('@nestjs/core').flatMap((range, index) => {
  const major = Number(/\d+/.exec(range)![0]);
  return (['lowest', 'newest'] as const).map((end) => ({ name: `${end} Nest ${major}`, major, index, end }));
});

export type Host = (typeof HOSTS)[number];

/** These are no peers, but they are released with `@nestjs/core` and must match it. */
export const RELEASED_WITH_CORE = /^@nestjs\/(platform-.*|testing|websockets)$/;

/** A peer has one range for each major of Nest, in the same order, or one range for all. */
function chooseRange(host: Host, name: string) {
  const ranges = splitRange(RELEASED_WITH_CORE.test(name) ? '@nestjs/core' : name);
  return ranges[host.index] ?? ranges[0];
}

/** Asks the registry, since a range can begin with a version that was never published. */
async function resolveVersion(host: Host, name: string) {
  const { stdout } = await execute('.', 'npm', 'view', `${name}@${chooseRange(host, name)}`, 'version', '--json');
  const versions: string[] = [JSON.parse(stdout)].flat();
  versions.sort((one, other) => one.localeCompare(other, 'en', { numeric: true }));
  return versions.at(host.end === 'lowest' ? 0 : -1)!;
}

/** Installs `names` at the host's end of their ranges, and `others` as given. Gives the versions of `names`. */
export async function installHost(dir: string, host: Host, names: string[], others: string[]) {
  const versions = await Promise.all(names.map(async (name) => [name, await resolveVersion(host, name)]));
  const config = `@nestjs/config@${host.major === 11 ? 4 : host.major}`;
  const exact = versions.map((pair) => pair.join('@'));
  process.stdout.write(`The ${host.name}: ${exact.join(' ')}\n`);
  await install(dir, '--save-exact', ...exact, config, 'reflect-metadata', ...others);
  return Object.fromEntries(versions);
}
