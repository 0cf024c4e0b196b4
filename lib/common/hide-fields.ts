/**
 * People log whole services, with all that was injected into them, and our objects lead to tokens, keys and config.
 * With no enumerable field, an object prints as its class name, in `util.inspect` and in JSON alike.
 */
export function hideFields<T extends object>(instance: T): T {
  for (const field of Object.keys(instance)) Object.defineProperty(instance, field, { enumerable: false });
  return instance;
}
