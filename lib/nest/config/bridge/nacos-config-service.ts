import type { MergedConfig } from './merged-config.js';

/** The part of `@nestjs/config`'s class that we use. */
export interface ConfigService {
  get changes$(): unknown;
  get(path: unknown, ...rest: unknown[]): unknown;
  set(path: unknown, value: unknown): void;
}

/**
 * A `ConfigService` that reads Nacos over the original. Copying the values in with `set` would be the official way, but
 * that writes each of them, secrets too, to `process.env`.
 */
export function withMergedConfig(original: ConfigService, merged: MergedConfig): ConfigService {
  const getOwn = (path: string): unknown => original.get(path);

  // `getOrThrow` is inherited, and calls `get`.
  class NacosConfigService extends (original.constructor as new () => ConfigService) {
    override get changes$(): unknown {
      return original.changes$;
    }

    override get(path: unknown, ...rest: unknown[]): unknown {
      const value = typeof path === 'string' ? merged.get(path, getOwn) : undefined;
      return value === undefined ? original.get(path, ...rest) : value;
    }

    override set(path: unknown, value: unknown): void {
      // First, so that the subscribers of `changes$` read the new value.
      if (typeof path === 'string') merged.set(path, value);
      original.set(path, value);
    }
  }
  return new NacosConfigService();
}
