import { createRequire } from 'node:module';
import { NacosError } from './nacos.error.js';

/**
 * Loads an optional peer synchronously. `user` is the feature that needs it, and `packages` what to install for that.
 * The CommonJS build has `__filename` in place of the module's URL.
 */
export function requirePeer<T>(name: string, user: string, packages = name): T {
  try {
    return createRequire(import.meta.url)(name) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    throw new NacosError(
      'NOT_SUPPORTED',
      `${user} needs a package that is not installed. Run: npm install ${packages}`,
    );
  }
}
