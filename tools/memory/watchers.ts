export type Cancel = () => void;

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

  constructor(private readonly toId: (key: Key) => string) {}

  add(key: Key, onChange: () => void, describe: () => Info): Cancel {
    const id = this.toId(key);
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

  list(key: Key): Info[] {
    return Array.from(this.byId.get(this.toId(key))?.watchers.values() ?? [], (describe) => describe());
  }

  notify(key: Key): void {
    for (const onChange of this.byId.get(this.toId(key))?.watchers.keys() ?? []) onChange();
  }
}

/** What one client holds on the server: its listens, subscriptions and registrations. They go when it closes. */
export class ClientSession {
  private readonly resources = new Map<string, Cancel>();
  /** The MD5 that the client last gave for each of its listens. */
  readonly heldMd5s = new Map<string, string>();

  /** Keeps what `acquire` gives until it is released, unless something is already held under that name. */
  hold(name: string, acquire: () => Cancel): void {
    if (!this.resources.has(name)) this.resources.set(name, acquire());
  }

  release(name: string): void {
    this.resources.get(name)?.();
    this.resources.delete(name);
    this.heldMd5s.delete(name);
  }

  close(): void {
    for (const name of this.resources.keys()) this.release(name);
  }
}
