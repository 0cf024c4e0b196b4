/** Gives a wrapper the name and the metadata of the method that it replaces. Decorators such as `@Cron` keep theirs there. */
export function inPlaceOf<Wrapper extends object>(method: { readonly name: string }, wrapper: Wrapper): Wrapper {
  for (const key of Reflect.getOwnMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), wrapper);
  }
  return Object.defineProperty(wrapper, 'name', { value: method.name });
}
