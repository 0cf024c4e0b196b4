import type { Cancel } from './timers.js';

/** A client, as operators see it. */
export interface ClientInfo {
  readonly ip: string;
  /** The port that it connects from, which tells the clients of one host apart. */
  readonly port: number;
  readonly appName?: string;
}

interface Watched<Key, Info> {
  readonly key: Key;
  /** For each watcher's callback, the function that describes the watcher. */
  readonly watchers: Map<() => void, () => Info>;
}

/** The listeners of each document, or the subscribers of each service. */
export class Watchers<Key, Info> {
  private readonly byId = new Map<string, Watched<Key, Info>>();

  constructor(private readonly idOf: (key: Key) => string) {}

  add(key: Key, onChange: () => void, describe: () => Info): Cancel {
    const id = this.idOf(key);
    const watched: Watched<Key, Info> = this.byId.get(id) ?? { key, watchers: new Map() };
    watched.watchers.set(onChange, describe);
    this.byId.set(id, watched);
    return () => {
      if (watched.watchers.delete(onChange) && watched.watchers.size === 0) this.byId.delete(id);
    };
  }

  /** All that have a watcher. */
  keys(): Key[] {
    return Array.from(this.byId.values(), ({ key }) => key);
  }

  count(key: Key): number {
    return this.byId.get(this.idOf(key))?.watchers.size ?? 0;
  }

  list(key: Key): Info[] {
    return Array.from(this.byId.get(this.idOf(key))?.watchers.values() ?? [], (describe) => describe());
  }

  notify(key: Key): void {
    for (const onChange of this.byId.get(this.idOf(key))?.watchers.keys() ?? []) onChange();
  }
}

/** A server that listens on both IP versions sees an IPv4 address as `::ffff:1.2.3.4`. */
export function plainAddress(address: string | undefined): string {
  return address?.replace(/^::ffff:(?=\d+\.)/, '') ?? '';
}

/** A client with no name calls itself `unknown`. */
export function knownAppName(name: string | undefined): string | undefined {
  return name && name !== 'unknown' ? name : undefined;
}
