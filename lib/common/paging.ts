export interface PageRequest {
  /** From 1. */
  readonly pageNo: number;
  readonly pageSize: number;
}

export interface Page<T> {
  readonly total: number;
  readonly items: readonly T[];
  /** How many more entries the page had, which could not be read. */
  readonly skipped?: number;
}

/** Nacos gives at most 500 rows of history a page. */
const PAGE_SIZE = 200;
const MAX_PASSES = 3;
/** For names, which are small. Nacos cuts their pages from a set, so a change between two pages would lose some. */
export const SINGLE_PAGE: PageRequest = { pageNo: 1, pageSize: 2 ** 31 - 1 };

type ReadPage<T> = (page: PageRequest) => Promise<Page<T>>;

/** Page after page. It goes by the total, since Nacos 3 can report one page too many, and repeats its last page. */
export async function* readPages<T>(readPage: ReadPage<T>): AsyncGenerator<Page<T>> {
  for (let pageNo = 1, count = 0; ; pageNo++) {
    const page = await readPage({ pageNo, pageSize: PAGE_SIZE });
    yield page;
    const size = page.items.length + (page.skipped ?? 0);
    count += size;
    if (size === 0 || count >= page.total) return;
  }
}

/**
 * Each item once. A list that changes while it is read shifts items from one page to another, so it is read again. If it
 * keeps changing, the result is every item that was seen.
 */
export async function readAllPages<T>(readPage: ReadPage<T>, getId: (item: T) => string): Promise<T[]> {
  const everSeen = new Map<string, T>();
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const seen = new Map<string, T>();
    const totals: number[] = [];
    for await (const { total, items } of readPages(readPage)) {
      totals.push(total);
      for (const item of items) seen.set(getId(item), item);
    }
    if (totals.length === 1 || totals.every((total) => total === seen.size)) return [...seen.values()];
    for (const [id, item] of seen) everSeen.set(id, item);
  }
  return [...everSeen.values()];
}
