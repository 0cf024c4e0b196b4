import { isUtf8 } from 'node:buffer';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Observable, Subject } from 'rxjs';
import { type Log, quote } from '../common/log.js';
import { messageOf } from '../common/nacos.error.js';
import { parseServiceId } from '../protocol/instance.js';
import { type CacheFolder, isMissingFile } from '../storage/cache-folder.js';
import { plainName } from '../storage/safe-name.js';
import {
  backupNameOf,
  encodeBackup,
  isOwnBackup,
  NOT_A_SERVICE,
  parseFailoverFile,
  parseSwitch,
  SWITCH_FILE,
} from './failover-files.js';
import { normalize } from './instance-rules.js';
import type { ServiceInfo } from './naming.options.js';
import type { ServiceInfoHolder } from './service-info.holder.js';

const MAX_FILE_BYTES = 10 * 1024 * 1024;

/** While an operator's switch file says 1, the files of the failover folder replace what Nacos says. */
export class FailoverReactor {
  private readonly changed = new Subject<string>();
  private readonly folder?: string;
  private services = new Map<string, ServiceInfo>();
  private warned = new Set<string>();
  private switchedOn = false;

  readonly changed$: Observable<string> = this.changed.asObservable();

  constructor(
    private readonly holder: ServiceInfoHolder,
    namespace: string,
    private readonly cache: CacheFolder,
    private readonly log: Log,
  ) {
    this.folder = cache.root && join(cache.root, 'naming', plainName(namespace), 'failover');
  }

  get isOn(): boolean {
    return this.switchedOn;
  }

  ids(): string[] {
    return [...this.services.keys()];
  }

  get(id: string): ServiceInfo | undefined {
    return this.services.get(id);
  }

  /** Compares contents, not times, so that a restored or quickly rewritten file is seen. */
  async check(): Promise<void> {
    const { folder } = this;
    if (!folder) return;
    const warnings = new Set<string>();
    try {
      const on = await readSwitch(folder);
      const services = on ? await readServices(folder, warnings) : new Map<string, ServiceInfo>();
      if (on && !this.switchedOn) this.log.warn(`Failover is on: the files in ${folder} replace what Nacos says.`);
      if (!on && this.switchedOn) this.log.log('Failover is off: instances come from Nacos again.');
      this.switchedOn = on;
      this.replace(services);
    } catch (error) {
      warnings.add(`Failover stays ${this.switchedOn ? 'on' : 'off'}. Cannot read ${folder}: ${messageOf(error)}.`);
    }
    for (const warning of warnings) if (!this.warned.has(warning)) this.log.warn(warning);
    this.warned = warnings;
  }

  /** Saves the lists in memory for an operator to switch to. It never replaces a file that an operator made or edited. */
  async backUp(): Promise<void> {
    const { folder } = this;
    // The switch is read afresh: it may have been turned on since the last check.
    if (!folder || this.holder.ids().length === 0 || (await readSwitch(folder).catch(() => true))) return;
    const taken = new Set<string>();
    for (const id of this.holder.ids().sort()) {
      const file = join(folder, backupNameOf(id, taken));
      const info = this.holder.get(id);
      if (!info || info.stale || info.instances.length === 0) continue;
      if (await readLimited(file).then((text) => isOwnBackup(text, id), isMissingFile)) {
        this.cache.saveText(file, encodeBackup({ id, instances: info.instances }));
      }
    }
  }

  close(): void {
    this.changed.complete();
  }

  private replace(services: Map<string, ServiceInfo>): void {
    const before = this.services;
    const changedIds = [...new Set([...before.keys(), ...services.keys()])].filter((id) => {
      const old = before.get(id);
      if (!old || !isDeepStrictEqual(old.instances, services.get(id)?.instances)) return true;
      services.set(id, old);
      return false;
    });
    this.services = services;
    for (const id of changedIds) this.changed.next(id);
  }
}

async function readLimited(file: string): Promise<string> {
  if ((await stat(file)).size > MAX_FILE_BYTES) throw new Error('it is larger than the limit of 10 MiB');
  const bytes = await readFile(file);
  // Java writes in the platform's charset, and a garbled label would send calls to the wrong instances.
  if (!isUtf8(bytes)) throw new Error('it is not UTF-8');
  return bytes.toString();
}

async function readSwitch(folder: string): Promise<boolean> {
  const text = await readLimited(join(folder, SWITCH_FILE)).catch((error: unknown) =>
    isMissingFile(error) ? '' : Promise.reject(error),
  );
  const on = parseSwitch(text);
  if (on === undefined) throw new Error('the switch file must be UTF-8 text that says 0 or 1');
  return on;
}

async function readServices(folder: string, warnings: Set<string>): Promise<Map<string, ServiceInfo>> {
  const services = new Map<string, ServiceInfo>();
  const ownBackups = new Map<string, ServiceInfo>();
  for (const name of (await readdir(folder)).filter((each) => !NOT_A_SERVICE.test(each)).sort()) {
    try {
      const stats = await stat(join(folder, name));
      if (!stats.isFile()) continue;
      const text = await readLimited(join(folder, name));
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
        updatedAt: stats.mtime,
      } as const;
      target.set(id, Object.freeze(info));
    } catch (error) {
      warnings.add(`Ignoring the failover file ${quote(name)}: ${messageOf(error)}.`);
    }
  }
  // An operator's file for a service hides our backup of it.
  return new Map([...ownBackups, ...services]);
}
