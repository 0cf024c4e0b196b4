/**
 * People log whole services, with all that was injected into them, and our objects lead to tokens, keys and config.
 * With no enumerable field, an object prints as its class name, in `util.inspect` and in JSON alike.
 *
 * With `secrets`, it hides only those fields, and also from `%o` and `showHidden`, which print every plain field.
 */
export function hideFields<T extends object>(instance: T, secrets?: readonly (keyof T)[]): T {
  for (const field of secrets ?? (Object.keys(instance) as (keyof T)[])) {
    Object.defineProperty(instance, field, { ...(secrets && accessorsFor(instance[field])), enumerable: false });
  }
  return instance;
}

function accessorsFor(initial: unknown): PropertyDescriptor {
  let value = initial;
  return { get: () => value, set: (next: unknown) => (value = next), configurable: true };
}
