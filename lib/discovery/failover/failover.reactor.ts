import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { Subject } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { quote } from '../../common/log.js';
import { messageOf } from '../../common/nacos.error.js';
import { PeriodicTask } from '../../common/periodic-task.js';
import { PolledFile, PolledFolder } from '../../common/storage/polled-file.js';
import { plainName } from '../../common/storage/safe-name.js';
import { buildInfo, isSameList, normalize } from '../instance-list.js';
import type { NamingSettings, ServiceInfo } from '../naming.options.js';
import { NOT_A_SERVICE, readServiceFile, readSwitch, SWITCH_FILE } from './failover-files.js';

/** While an operator's switch file says 1, the files of the failover folder replace what Nacos says. */
export class FailoverReactor {
  private readonly files = new PolledFolder(readServiceFile);
  private switchFile?: PolledFile<boolean>;
  private readonly services = new Map<string, ServiceInfo>();
  private warnings = new Set<string>();
  private firstCheck?: Promise<void>;

  /** `undefined` when saving is off. */
  readonly folder?: string;
  readonly changed$ = new Subject<string>();
  isOn = false;

  constructor(
    cacheRoot: string | undefined,
    private readonly settings: NamingSettings,
    private readonly context: ClientContext,
  ) {
    this.folder = cacheRoot && join(cacheRoot, 'naming', plainName(settings.namespace), 'failover');
  }

  get(id: string): ServiceInfo | undefined {
    return this.services.get(id);
  }

  /** Checks now, and from now on. Until then `get` cannot be trusted. An app that looks up no service never touches the folder. */
  start(): Promise<void> | undefined {
    if (this.firstCheck || !this.folder) return this.firstCheck;
    const { problems, lifetime } = this.context;
    const checks = new PeriodicTask(problems, 'Checking for failover', () => this.check());
    lifetime.own(checks.start(this.settings.failoverMs));
    return (this.firstCheck = checks.tick());
  }

  async check(): Promise<void> {
    const { folder } = this;
    if (!folder) return;
    const { log, problems, lifetime } = this.context;
    const warnings = new Set<string>();
    try {
      this.switchFile ??= new PolledFile(join(folder, SWITCH_FILE), () => readSwitch(folder));
      const isOn = (await this.switchFile.read(lifetime.signal)) ?? false;
      const services = isOn ? await this.readServices(folder, warnings) : new Map<string, ServiceInfo>();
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

  /** Adds a sentence to `warnings` for each file that cannot be used. */
  private async readServices(folder: string, warnings: Set<string>): Promise<Map<string, ServiceInfo>> {
    const [backups, others] = [new Map<string, ServiceInfo>(), new Map<string, ServiceInfo>()];
    const names = (await readdir(folder)).filter((name) => !NOT_A_SERVICE.test(name));
    for (const file of this.files.follow(names.map((name) => join(folder, name)))) {
      const content = await file.read(this.context.lifetime.signal).catch((error: unknown) => {
        warnings.add(`Ignoring the failover file ${quote(basename(file.path))}: ${messageOf(error)}.`);
      });
      if (!content) continue;
      const { id, instances, isBackup, updatedAt } = content;
      const target = isBackup ? backups : others;
      // Java writes one file for each set of clusters that was asked for.
      const joined = normalize([...(target.get(id)?.instances ?? []), ...instances]);
      target.set(id, buildInfo(id, joined, 'failover', updatedAt));
    }
    // An operator's file for a service hides our backup of it.
    return new Map([...backups, ...others]);
  }

  private replace(services: Map<string, ServiceInfo>): void {
    for (const id of new Set([...this.services.keys(), ...services.keys()])) {
      const [before, info] = [this.services.get(id), services.get(id)];
      if (before && info && isSameList(before.instances, info.instances)) continue;
      if (info) this.services.set(id, info);
      else this.services.delete(id);
      const reason = `A failover file replaces the instances of ${id}.`;
      if (info) this.context.problems.report(id, { kind: 'failover', reason, level: 'debug' });
      else this.context.problems.resolve(id, 'failover');
      this.changed$.next(id);
    }
  }
}
