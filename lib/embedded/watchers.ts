import type { Cancel } from './timers.js';

/** A client, as operators see it. */
export interface ClientInfo {
  readonly ip: string;
  /** The port that it connects from, which tells the clients of one host apart. */
  readonly port: number;
  readonly appName?: string;
}

/** The listeners of each document, or the subscribers of each service. */
export class Watchers<Info> {
  private readonly byId = new Map<string, Map<() => void, () => Info>>();

  add(id: string, onChange: () => void, describe: () => Info): Cancel {
    const watchers = this.byId.get(id) ?? new Map<() => void, () => Info>();
    this.byId.set(id, watchers.set(onChange, describe));
    return () => {
      if (watchers.delete(onChange) && watchers.size === 0) this.byId.delete(id);
    };
  }

  count(id: string): number {
    return this.byId.get(id)?.size ?? 0;
  }

  list(id: string): Info[] {
    return Array.from(this.byId.get(id)?.values() ?? [], (describe) => describe());
  }

  notify(id: string): void {
    for (const onChange of this.byId.get(id)?.keys() ?? []) onChange();
  }
}

/** A server that listens on both IP versions sees an IPv4 address as `::ffff:1.2.3.4`. */
export function plainAddress(address: string | undefined): string {
  return address?.replace(/^::ffff:(?=\d+\.)/, '') ?? '';
}
