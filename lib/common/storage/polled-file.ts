import type { Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { pause } from '../waiting.js';
import { isMissingFile } from './atomic-file.js';

const MISSING = 'missing';
/**
 * For how long `stat` must say the same of a file before it is read. A save may begin by emptying the file or by moving it
 * away, so that must last longer to be believed.
 */
const SETTLE_TIMES = { filledMs: 150, emptyMs: 900 };
/** Some file systems keep times to 2 s, so a second save within that time may not show in `stat`. */
const READ_AGAIN_MS = 2000;
const PAUSE_MS = 250;
const MAX_PAUSES = 8;

/**
 * A file that people and scripts rewrite in place. It is read once it has stopped changing, so that half of a save is never
 * used. It asks `stat`, since `fs.watch` loses a file that an editor or Kubernetes replaces, and is deaf on many mounts.
 */
export class PolledFile<T> {
  /** It changes whenever the file does. */
  private stamp?: string;
  private unchangedSince = 0;
  private settledAt = 0;
  private outcome?: PromiseSettledResult<T>;
  /** The stamp that `outcome` belongs to. */
  private readStamp?: string;
  private readAgainAt = 0;

  constructor(
    readonly path: string,
    private readonly readFile: (path: string) => Promise<T>,
    private readonly times = SETTLE_TIMES,
  ) {}

  /** What was last read, or `undefined` if there was no file. It throws if that read failed. */
  get content(): T | undefined {
    if (this.outcome?.status === 'rejected') throw this.outcome.reason;
    return this.outcome?.value;
  }

  get isMissing(): boolean {
    return this.readStamp === MISSING;
  }

  /** Reads without waiting, for a start. */
  async load(): Promise<void> {
    await this.look();
    this.keep(await Promise.allSettled([this.readFile(this.path)]));
  }

  /** Looks once, and gives whether `content` is new. A caller that has just asked `stat` can pass its answer. */
  async poll(known?: Stats): Promise<boolean> {
    const stamp = await this.look(known);
    if (performance.now() < (stamp === this.readStamp ? this.readAgainAt : this.settledAt)) return false;
    const outcome = await Promise.allSettled([this.readFile(this.path)]);
    // Another save has begun, and a later look will see its end.
    if ((await this.look()) !== stamp) return false;
    return this.keep(outcome);
  }

  /** Looks until the file has settled, and gives its `content`. */
  async read(signal: AbortSignal): Promise<T | undefined> {
    for (let pauses = 0; pauses <= MAX_PAUSES; pauses++) {
      await this.poll();
      if (this.readStamp === this.stamp || signal.aborted) return this.content;
      await pause(PAUSE_MS, signal);
    }
    throw new Error('the file is still being written');
  }

  private async look(stats?: Stats): Promise<string> {
    let stamp: string;
    try {
      stats ??= await stat(this.path);
      stamp = `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
    } catch (error) {
      stamp = isMissingFile(error) ? MISSING : 'unreadable';
    }
    // At the first look only the file's own time can tell, and a start need not wait for a file that is old.
    const ageMs = this.stamp === undefined ? Math.max(0, Date.now() - (stats?.ctimeMs ?? 0)) : 0;
    if (stamp !== this.stamp) this.unchangedSince = performance.now() - ageMs;
    this.settledAt = this.unchangedSince + (stats?.size ? this.times.filledMs : this.times.emptyMs);
    return (this.stamp = stamp);
  }

  private keep([read]: [PromiseSettledResult<T>]): boolean {
    const outcome = read.status === 'rejected' && isMissingFile(read.reason) ? undefined : read;
    const isNew = this.readStamp !== this.stamp || !isDeepStrictEqual(outcome, this.outcome);
    // A system error can pass, as when an editor on Windows holds a lock. Bad content stays until it is saved again.
    const mayPass = outcome?.status === 'rejected' && (outcome.reason as NodeJS.ErrnoException).syscall !== undefined;
    const now = performance.now();
    this.readAgainAt = mayPass || now - this.unchangedSince < READ_AGAIN_MS ? now + READ_AGAIN_MS : Infinity;
    this.readStamp = this.stamp;
    if (isNew) this.outcome = outcome;
    return isNew;
  }
}

/** The files of a folder that is listed again and again. */
export class PolledFolder<T> {
  private readonly files = new Map<string, PolledFile<T>>();

  constructor(private readonly readFile: (path: string) => Promise<T>) {}

  /** The files of this listing, and those of earlier ones that are not yet known to be gone. Sorted by path. */
  follow(paths: readonly string[]): PolledFile<T>[] {
    for (const [path, file] of this.files) if (file.isMissing) this.files.delete(path);
    for (const path of paths) if (!this.files.has(path)) this.files.set(path, new PolledFile(path, this.readFile));
    return [...this.files.keys()].sort().map((path) => this.files.get(path)!);
  }
}
