import type { Page, PageRequest } from '../transport/admin/admin-transport.js';

/** Nacos gives at most 500 rows of history a page. */
const PAGE_SIZE = 200;
const MAX_PASSES = 3;

type ReadPage<T> = (page: PageRequest) => Promise<Page<T>>;

/** Page after page. It goes by the total, since Nacos 3 can report one page too many, and repeats its last page. */
export async function* pagesOf<T>(readPage: ReadPage<T>): AsyncGenerator<Page<T>> {
  for (let pageNo = 1, count = 0; ; pageNo++) {
    const page = await readPage({ pageNo, pageSize: PAGE_SIZE });
    yield page;
    count += page.items.length;
    if (page.items.length === 0 || count >= page.total) return;
  }
}

/**
 * Each item once. A list that changes while it is read shifts items from one page to another, so it is read again. If it
 * never holds still, the result is every item that was seen.
 */
export async function readAllPages<T>(readPage: ReadPage<T>, idOf: (item: T) => string): Promise<T[]> {
  const everSeen = new Map<string, T>();
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const seen = new Map<string, T>();
    const totals: number[] = [];
    for await (const { total, items } of pagesOf(readPage)) {
      totals.push(total);
      for (const item of items) seen.set(idOf(item), item);
    }
    if (totals.length === 1 || totals.every((total) => total === seen.size)) return [...seen.values()];
    for (const [id, item] of seen) everSeen.set(id, item);
  }
  return [...everSeen.values()];
}

/** By code unit, so that the order is the same on every machine. */
export function sortedBy<T>(items: readonly T[], textOf: (item: T) => string): T[] {
  return items.toSorted((a, b) => Number(textOf(a) > textOf(b)) - Number(textOf(a) < textOf(b)));
}
