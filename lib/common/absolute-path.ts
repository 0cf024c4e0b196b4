import { homedir } from 'node:os';
import { resolve } from 'node:path';

/** Env files and manifests have no shell to expand a tilde. */
export function absolutePath(path: string): string {
  return resolve(path.replace(/^~(?=$|[/\\])/, () => homedir()));
}
