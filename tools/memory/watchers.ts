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

  count(key: Key): number {
    return this.byId.get(this.toId(key))?.watchers.size ?? 0;
  }

  list(key: Key): Info[] {
    return Array.from(this.byId.get(this.toId(key))?.watchers.values() ?? [], (describe) => describe());
  }

  notify(key: Key): void {
    for (const onChange of this.byId.get(this.toId(key))?.watchers.keys() ?? []) onChange();
  }
}
