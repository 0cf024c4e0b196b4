import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Observable, Subject } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { messageOf } from '../../common/nacos.error.js';
import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import { PeriodicTask } from '../../common/periodic-task.js';
import { isMissingFile } from '../../common/storage/atomic-file.js';
import type { CacheFolder } from '../../common/storage/cache-folder.js';
import { PolledFile, PolledFolder } from '../../common/storage/polled-file.js';
import { plainName } from '../../common/storage/safe-name.js';
import type { NamingSettings, ServiceInfo } from '../naming.options.js';
import type { ServiceInfoHolder } from '../service-info.holder.js';
import {
  chooseBackupName,
  encodeBackup,
  isOwnBackup,
  readLimited,
  readServiceFile,
  readServices,
  readSwitch,
  SWITCH_FILE,
} from './failover-files.js';

/** While an operator's switch file says 1, the files of the failover folder replace what Nacos says. */
export class FailoverReactor {
  private readonly changed = new Subject<string>();
  private readonly checks: PeriodicTask;
  private readonly files = new PolledFolder(readServiceFile);
  private switchFile?: PolledFile<boolean>;
  private services = new Map<string, ServiceInfo>();
  private warnings = new Set<string>();
  private firstCheck?: Promise<void>;

  /** `undefined` when saving is off. */
  readonly folder?: string;
  readonly changed$: Observable<string> = this.changed.asObservable();
  /** Until then, `get` cannot be trusted. */
  isStarted: boolean;
  isOn = false;

  constructor(
    cacheRoot: string | undefined,
    private readonly settings: NamingSettings,
    private readonly context: ClientContext,
  ) {
    this.folder = cacheRoot && join(cacheRoot, 'naming', plainName(settings.namespace), 'failover');
    this.isStarted = !this.folder;
    this.checks = context.lifetime.own(new PeriodicTask(context.problems, 'Checking for failover', () => this.check()));
  }

  get(id: string): ServiceInfo | undefined {
    return this.services.get(id);
  }

  /** Checks now, and from now on. An app that looks up no service never touches the folder. */
  start(): Promise<void> {
    return (this.firstCheck ??= this.check().then(() => {
      this.isStarted = true;
      if (!this.context.lifetime.signal.aborted) this.checks.start(this.settings.failoverMs);
    }));
  }

  async check(): Promise<void> {
    const { folder } = this;
    if (!folder) return;
    const { log, problems, lifetime } = this.context;
    const warnings = new Set<string>();
    try {
      this.switchFile ??= new PolledFile(join(folder, SWITCH_FILE), () => readSwitch(folder));
      const isOn = (await this.switchFile.read(lifetime.signal)) ?? false;
      const services = isOn
        ? await readServices(folder, this.files, warnings, lifetime.signal)
        : new Map<string, ServiceInfo>();
      if (isOn && !this.isOn) log.warn(`Failover is on: the files in ${folder} replace what Nacos says.`);
      if (!isOn && this.isOn) log.log('Failover is off: instances come from Nacos again.');
      this.isOn = isOn;
      this.replace(services);
    } catch (error) {
      warnings.add(`Failover stays ${this.isOn ? 'on' : 'off'}. Cannot read ${folder}: ${messageOf(error)}.`);
    }
    for (const reason of this.warnings) if (!warnings.has(reason)) problems.resolve(reason, 'failover');
    for (const reason of warnings) problems.report(reason, { kind: 'failover', reason });
    this.warnings = warnings;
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
    for (const id of changedIds) {
      const reason = `A failover file replaces the instances of ${id}.`;
      if (services.has(id)) this.context.problems.report(id, { kind: 'failover', reason, level: 'debug' });
      else this.context.problems.resolve(id, 'failover');
      this.changed.next(id);
    }
  }
}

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
