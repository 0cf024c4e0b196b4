import { hash } from 'node:crypto';
import { mkdir, readdir, rm, rmdir, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { ClientContext } from '../common/client-context.js';
import { messageOf } from '../common/nacos.error.js';
import { PeriodicTask } from '../common/periodic-task.js';

const HANDOVER_MS = 2000;
const CHECK_EVERY_MS = 15;
const ACTIVE = `${process.pid}.in`;
const LEAVING = `${process.pid}.out`;

/**
 * The cluster workers that share one instance. They cannot send each other messages, and we cannot add code to pm2's
 * primary process, so they coordinate through a folder of empty files. `PID.in` marks an active worker. `PID.out` marks one
 * that is leaving, and asks the others to register the instance again. The worker that does so removes that file.
 */
export class WorkerRoster {
  private readonly folder: string;
  private readonly check: PeriodicTask;
  private takingOver?: Promise<void>;

  /** Wait for it before registering, so that a worker that deregisters at that moment sees us. */
  readonly joined: Promise<unknown>;

  constructor(
    name: string,
    private readonly context: ClientContext,
    checkMs: number,
    /** Called when a worker has left or died. It says whether Nacos confirmed the instance. */
    private readonly registerAgain: () => Promise<boolean>,
  ) {
    this.folder = join(tmpdir(), `nacos-nest-workers-${process.ppid}-${hash('sha256', name).slice(0, 16)}`);
    this.check = new PeriodicTask(
      context.problems,
      'Looking for workers that left',
      () => (this.takingOver = this.takeOver()),
    );
    this.joined = this.create(ACTIVE).then(() => this.check.start(checkMs), this.warn);
  }

  /** Gives whether another worker has taken the instance over. Tell Nacos accordingly, and then call `leave`. */
  async handOver(): Promise<boolean> {
    await this.joined;
    this.check.close();
    await Promise.allSettled([this.takingOver]);
    return this.askOthers().catch(() => false);
  }

  async leave(): Promise<void> {
    const files = await this.files();
    // What we just told Nacos may have undone the registration of a worker that was joining.
    if (files.some(isActive)) return this.create(LEAVING).catch(this.warn);
    await this.remove(files.filter((file) => file === LEAVING || !isAlive(file))).catch(this.warn);
    await rmdir(this.folder).catch(() => undefined);
  }

  private async takeOver(): Promise<void> {
    const files = await this.files();
    // Cleaners of the temporary folder remove old files.
    if (!files.includes(ACTIVE)) await this.create(ACTIVE);
    const departed = files.filter((file) => !isActive(file));
    if (departed.length > 0 && (await this.registerAgain())) await this.remove(departed);
  }

  private async askOthers(): Promise<boolean> {
    await this.remove([ACTIVE]);
    await this.create(LEAVING);
    for (const deadline = performance.now() + HANDOVER_MS; performance.now() < deadline; await delay(CHECK_EVERY_MS)) {
      const files = await this.files();
      if (!files.some(isActive)) return false;
      if (!files.includes(LEAVING)) return true;
    }
    return false;
  }

  private readonly warn = (error: unknown): void =>
    this.context.log.warn(
      `This worker cannot coordinate with the others through the temporary folder, so its exit may deregister them all. ` +
        `Point TMPDIR at a writable folder. ${messageOf(error)}`,
    );

  private async files(): Promise<string[]> {
    return (await readdir(this.folder).catch(() => [])).filter((file) => /^[1-9]\d*\.(?:in|out)$/.test(file));
  }

  private async create(file: string): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    // Exclusive, so that it follows no link planted in the shared folder.
    await writeFile(join(this.folder, file), '', { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'EEXIST') throw error;
    });
  }

  private async remove(files: readonly string[]): Promise<void> {
    await Promise.all(files.map((file) => rm(join(this.folder, file), { force: true })));
  }
}

function isActive(file: string): boolean {
  return file.endsWith('.in') && isAlive(file);
}

function isAlive(file: string): boolean {
  try {
    // Signal 0 sends nothing, and only checks that the process exists.
    return process.kill(Number.parseInt(file), 0);
  } catch {
    return false;
  }
}
