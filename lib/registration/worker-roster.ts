import { createHash } from 'node:crypto';
import { mkdir, readdir, rm, rmdir, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';

const HANDOVER_MS = 2000;
const CHECK_EVERY_MS = 15;

/**
 * The cluster workers that share one instance. They cannot send each other messages, and we cannot add code to pm2's
 * primary process, so they coordinate through a folder of empty files. `PID.in` marks an active worker. `PID.out` marks one
 * that is leaving, and asks the others to register the instance again. The worker that does so removes that file.
 */
export class WorkerRoster {
  private readonly folder: string;

  constructor(identity: string) {
    const digest = createHash('sha256').update(identity).digest('hex').slice(0, 16);
    this.folder = join(tmpdir(), `nacos-nest-workers-${process.ppid}-${digest}`);
  }

  /** Call it before registering, so that a worker that deregisters at that moment sees us. */
  join(): Promise<void> {
    return this.create(`${process.pid}.in`);
  }

  /** If a worker has left or died, calls `registerAgain`, which says whether Nacos confirmed it. */
  async takeOver(registerAgain: () => Promise<boolean>): Promise<void> {
    const files = await this.files();
    // Cleaners of the temporary folder remove old files.
    if (!files.includes(`${process.pid}.in`)) await this.join();
    const departed = files.filter((file) => !isActive(file));
    if (departed.length > 0 && (await registerAgain())) await Promise.all(departed.map((file) => this.remove(file)));
  }

  /** Calls `release` once another worker has taken the instance over, or once it is clear that none will. */
  async leave(release: (isTakenOver: boolean) => Promise<void>): Promise<void> {
    const request = `${process.pid}.out`;
    await release(await this.handOver(request).catch(() => false));
    // What we just told Nacos may have undone the registration of a worker that was joining.
    const files = await this.files();
    if (files.some(isActive)) return this.create(request);
    await Promise.all(files.filter((file) => file === request || !isAlive(file)).map((file) => this.remove(file)));
    await rmdir(this.folder).catch(() => undefined);
  }

  private async handOver(request: string): Promise<boolean> {
    await this.remove(`${process.pid}.in`);
    await this.create(request);
    for (const deadline = performance.now() + HANDOVER_MS; performance.now() < deadline; await delay(CHECK_EVERY_MS)) {
      const files = await this.files();
      if (!files.some(isActive)) return false;
      if (!files.includes(request)) return true;
    }
    return false;
  }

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

  private remove(file: string): Promise<void> {
    return rm(join(this.folder, file), { force: true });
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
