import type { Page, PageRequest } from '../../lib/common/paging.js';

/** One page of a list that is in memory. */
export function slicePage<T>(items: readonly T[], { pageNo, pageSize }: PageRequest): Page<T> {
  return { total: items.length, items: items.slice((pageNo - 1) * pageSize, pageNo * pageSize) };
}
