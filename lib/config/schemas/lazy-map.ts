import { setField } from '../values/scalar.js';

export interface LazyMapSource {
  /** The keys to show to code that lists them. */
  names(): Iterable<string>;
  /** `undefined` if there is no such key. */
  valueOf(name: string): unknown;
  /** Told of each key that is asked for by name before it has been read. */
  onAsk(name: string, wasListed: boolean): void;
}

/** An ordinary object to its user, but each key is read only when it is first asked for, in whatever spelling. */
export function lazyMap(source: LazyMapSource): object {
  const target: Record<string, unknown> = {};
  const loaded = new Set<string>();
  let listed: string[] | undefined;

  const load = (name: string): void => {
    if (loaded.has(name) || !Object.isExtensible(target)) return;
    loaded.add(name);
    const value = source.valueOf(name);
    if (value !== undefined) setField(target, name, value);
  };
  const ask = (name: string | symbol): void => {
    if (typeof name === 'symbol' || loaded.has(name) || name in target) return;
    source.onAsk(name, listed !== undefined);
    load(name);
  };
  const listKeys = (): (string | symbol)[] => {
    listed ??= [...source.names()];
    listed.forEach(load);
    // In the order of the document, not in the order in which they were asked for.
    return [...new Set([...listed.filter((name) => Object.hasOwn(target, name)), ...Reflect.ownKeys(target)])];
  };
  const asking =
    <Rest extends unknown[], Result>(trap: (target: object, name: string | symbol, ...rest: Rest) => Result) =>
    (_: object, name: string | symbol, ...rest: Rest): Result => {
      ask(name);
      return trap(target, name, ...rest);
    };

  return new Proxy(target, {
    get: asking(Reflect.get),
    has: asking(Reflect.has),
    getOwnPropertyDescriptor: asking(Reflect.getOwnPropertyDescriptor),
    defineProperty: asking(Reflect.defineProperty),
    deleteProperty: asking(Reflect.deleteProperty),
    ownKeys: listKeys,
    preventExtensions: () => listKeys() && Reflect.preventExtensions(target),
  });
}
