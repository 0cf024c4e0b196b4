/** Compares by code unit, so that the order is the same on every machine. */
export function sortedBy<T>(items: readonly T[], getText: (item: T) => string): T[] {
  const keyed = items.map((item) => ({ item, text: getText(item) }));
  return keyed.sort((a, b) => Number(a.text > b.text) - Number(a.text < b.text)).map(({ item }) => item);
}
