/** Compares by code unit, so that the order is the same on every machine. */
export function sortedBy<T>(items: readonly T[], textOf: (item: T) => string): T[] {
  return items.toSorted((a, b) => compareTexts(textOf(a), textOf(b)));
}

function compareTexts(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}
