import { join } from 'node:path';
import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import { isMissingFile } from '../../common/storage/atomic-file.js';
import type { CacheFolder } from '../../common/storage/cache-folder.js';
import type { ServiceInfoHolder } from '../service-info.holder.js';
import { chooseBackupName, encodeBackup, isOwnBackup, readLimited, readSwitch } from './failover-files.js';

/** In units of `backupMs`. With its default of 10 s: after 10 s, after 30 minutes, and daily from then on. */
const PAUSES = [1, 179, 8640];

/** Saves the lists in memory to the failover folder, for an operator to switch to. */
export class FailoverBackups {
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly folder: string | undefined,
    private readonly holder: ServiceInfoHolder,
    private readonly cache: CacheFolder,
    private readonly backupMs: number,
  ) {}

  start(): void {
    if (this.folder && !this.timer) this.plan(0);
  }

  /** It never replaces a file that an operator made or edited. */
  async write(): Promise<void> {
    const { folder } = this;
    // The switch is read afresh: it may have been turned on since the last check.
    if (!folder || this.holder.ids().length === 0 || (await readSwitch(folder).catch(() => true))) return;
    const taken = new Set<string>();
    for (const id of this.holder.ids().sort()) {
      const file = join(folder, chooseBackupName(id, taken));
      const info = this.holder.get(id);
      if (!info || info.stale || info.instances.length === 0) continue;
      if (await readLimited(file).then((text) => isOwnBackup(text, id), isMissingFile)) {
        this.cache.saveText(file, encodeBackup({ id, instances: info.instances }));
      }
    }
  }

  close(): void {
    clearTimeout(this.timer);
  }

  private plan(backupsDone: number): void {
    const pauseMs = Math.min(MAX_TIMER_MS, this.backupMs * (PAUSES[backupsDone] ?? PAUSES.at(-1)!));
    this.timer = setTimeout(() => {
      this.plan(backupsDone + 1);
      void this.write();
    }, pauseMs).unref();
  }
}
