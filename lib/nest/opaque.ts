import type { Provider } from '@nestjs/common';

/**
 * People log whole services, with all that was injected into them, and our providers lead to tokens, keys and config.
 * With no enumerable field, one prints as its class name, in `util.inspect` and in JSON alike.
 */
export function opaque(provider: Provider): Provider {
  if (!('useFactory' in provider)) return provider;
  const useFactory = async (...needed: unknown[]): Promise<unknown> => {
    const instance = (await provider.useFactory(...needed)) as object;
    for (const field of Object.keys(instance ?? {})) Object.defineProperty(instance, field, { enumerable: false });
    return instance;
  };
  return { ...provider, useFactory };
}
