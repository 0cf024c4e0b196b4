let lastLoad: Promise<unknown> = Promise.resolve();

/** Runs one `import()` at a time. Under Jest, two that overlap fail if they share a module that is not loaded yet. */
export function loadInTurn<T>(load: () => Promise<T>): Promise<T> {
  const loading = lastLoad.then(load);
  lastLoad = loading.catch(() => undefined);
  return loading;
}
