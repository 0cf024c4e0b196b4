/**
 * Runs `work` for each item, at most `limit` at a time. After a failure no more are started, and it rejects with the first
 * error once those under way have ended.
 */
export async function forEachConcurrently<T>(
  items: readonly T[],
  limit: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let next = 0;
  const runWorker = async (): Promise<void> => {
    while (next < items.length && errors.length === 0)
      await work(items[next++]!).catch((error: unknown) => errors.push(error));
  };
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, runWorker));
  if (errors.length > 0) throw errors[0];
}
