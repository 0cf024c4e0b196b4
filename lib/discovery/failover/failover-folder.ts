import { isUtf8 } from 'node:buffer';
import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { quote } from '../../common/log.js';
import { messageOf } from '../../common/nacos.error.js';
import { parseServiceId } from '../../transport/protocol/instance.js';
import { isMissingFile } from '../../common/storage/cache-folder.js';
import type { PolledFolder } from '../../common/storage/polled-file.js';
import { normalize } from '../instance-list.js';
import type { ServiceInfo } from '../naming.options.js';
import { isOwnBackup, NOT_A_SERVICE, parseFailoverFile, parseSwitch, SWITCH_FILE } from './failover-files.js';

const MAX_FILE_BYTES = 10 * 1024 * 1024;

export async function readLimited(file: string): Promise<string> {
  if ((await stat(file)).size > MAX_FILE_BYTES) throw new Error('it is larger than the limit of 10 MiB');
  const bytes = await readFile(file);
  // Java writes in the platform's charset, and a garbled label would send calls to the wrong instances.
  if (!isUtf8(bytes)) throw new Error('it is not UTF-8');
  return bytes.toString();
}

export async function readSwitch(folder: string): Promise<boolean> {
  const text = await readLimited(join(folder, SWITCH_FILE)).catch((error: unknown) =>
    isMissingFile(error) ? '' : Promise.reject(error),
  );
  const on = parseSwitch(text);
  if (on === undefined) throw new Error('the switch file must be UTF-8 text that says 0 or 1');
  return on;
}

interface ServiceFile {
  readonly text: string;
  readonly updatedAt: Date;
}

export async function readServiceFile(path: string): Promise<ServiceFile | undefined> {
  const stats = await stat(path);
  return stats.isFile() ? { text: await readLimited(path), updatedAt: stats.mtime } : undefined;
}

/** Adds a sentence to `warnings` for each file that cannot be used. */
export async function readServices(
  folder: string,
  files: PolledFolder<ServiceFile | undefined>,
  warnings: Set<string>,
  signal: AbortSignal,
): Promise<Map<string, ServiceInfo>> {
  const services = new Map<string, ServiceInfo>();
  const ownBackups = new Map<string, ServiceInfo>();
  const names = (await readdir(folder)).filter((name) => !NOT_A_SERVICE.test(name));
  for (const file of files.follow(names.map((name) => join(folder, name)))) {
    const name = basename(file.path);
    try {
      const content = await file.read(signal);
      if (!content) continue;
      const { text, updatedAt } = content;
      const { id, instances } = parseFailoverFile(name, text);
      if (instances.length === 0) throw new Error('it lists no instance');
      // Java writes one file for each set of clusters that was asked for.
      const target = isOwnBackup(text, id) ? ownBackups : services;
      const all = normalize([...(target.get(id)?.instances ?? []), ...instances]);
      const info = {
        ...parseServiceId(id),
        instances: all,
        source: 'failover',
        stale: true,
        updatedAt,
      } as const;
      target.set(id, Object.freeze(info));
    } catch (error) {
      warnings.add(`Ignoring the failover file ${quote(name)}: ${messageOf(error)}.`);
    }
  }
  // An operator's file for a service hides our backup of it.
  return new Map([...ownBackups, ...services]);
}
