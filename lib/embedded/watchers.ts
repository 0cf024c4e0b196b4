import type { Cancel } from './timers.js';

/** Who wants to hear of which document or service. */
export class Watchers {
  private readonly byId = new Map<string, Set<() => void>>();

  add(id: string, onChange: () => void): Cancel {
    const watchers = this.byId.get(id) ?? new Set();
    this.byId.set(id, watchers.add(onChange));
    return () => {
      if (watchers.delete(onChange) && watchers.size === 0) this.byId.delete(id);
    };
  }

  count(id: string): number {
    return this.byId.get(id)?.size ?? 0;
  }

  notify(id: string): void {
    for (const onChange of this.byId.get(id) ?? []) onChange();
  }
}
