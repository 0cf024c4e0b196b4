/** A map of at most `limit` entries. One more pushes out the entry that was set longest ago. Reading changes nothing. */
export class BoundedMap<K, V> extends Map<K, V> {
  constructor(
    private readonly limit: number,
    /** Called for an entry that was pushed out, and not for one that was deleted or replaced. */
    private readonly onEvicted?: (value: V, key: K) => void,
  ) {
    super();
  }

  override set(key: K, value: V): this {
    this.delete(key);
    super.set(key, value);
    if (this.size > this.limit) {
      const [oldestKey, oldest] = this.entries().next().value!;
      this.delete(oldestKey);
      this.onEvicted?.(oldest, oldestKey);
    }
    return this;
  }
}
