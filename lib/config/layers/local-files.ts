import { stat } from 'node:fs/promises';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { PeriodicTask } from '../../common/periodic-task.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { md5Of } from '../../transport/protocol/document.js';
import { isMissingFile } from '../../common/storage/cache-folder.js';
import { readTextFile } from '../documents/text-file.js';
import type { DocumentLayer } from './document-layer.js';

/** What `stat` said of a file at the last check. */
interface FileState {
  readonly signature: string;
  /** For how many checks in a row it has said that. */
  checks: number;
}

const CHECK_MS = 200;
/** A file is read once it has stopped changing, so that half of a save does not go live. */
const CHECKS_TO_SETTLE = 2;
/** A save may begin by emptying the file or by moving it away, so that must last longer to be believed. */
const CHECKS_TO_SETTLE_EMPTY = 6;
/** Some file systems keep times to 2 s, so a second save within that time may not show in `stat`. */
const CHECKS_TO_READ_AGAIN = 12;

/**
 * Feeds the layers of `config.files`. It asks `stat` and uses no `fs.watch`, which loses a file that an editor or
 * Kubernetes replaces, and hears nothing on many Docker and network mounts.
 */
export class LocalFiles {
  private readonly states = new Map<DocumentLayer, FileState>();
  private readonly timer: PeriodicTask;
  private isClosed = false;

  constructor(
    private readonly layers: readonly DocumentLayer[],
    problems: ProblemRegistry,
  ) {
    this.timer = new PeriodicTask(problems, 'Checking config.files', () =>
      Promise.all(layers.map((layer) => this.check(layer))),
    );
  }

  async load(): Promise<void> {
    await Promise.all(this.layers.map((layer) => this.read(layer)));
    if (this.layers.some(({ spec }) => spec.refresh) && !this.isClosed) this.timer.start(CHECK_MS);
  }

  close(): void {
    this.isClosed = true;
    this.timer.close();
  }

  private async check(layer: DocumentLayer): Promise<void> {
    const stats = await stat(layer.spec.file!.path).catch(() => undefined);
    const signature = [stats?.ino, stats?.size, stats?.mtimeMs, stats?.ctimeMs].join();
    let state = this.states.get(layer);
    if (state?.signature !== signature) this.states.set(layer, (state = { signature, checks: 0 }));
    const checks = ++state.checks;
    const settlesAt = stats?.size ? CHECKS_TO_SETTLE : CHECKS_TO_SETTLE_EMPTY;
    const isRetry = checks > settlesAt && layer.document.failure !== undefined && checks % CHECKS_TO_READ_AGAIN === 0;
    if (checks !== settlesAt && checks !== CHECKS_TO_READ_AGAIN && !isRetry) return;
    await this.read(layer, stats?.size ?? 0);
  }

  private async read(layer: DocumentLayer, expectedSize?: number): Promise<void> {
    const { document, spec } = layer;
    const { path } = spec.file!;
    try {
      const content = await readIfThere(path);
      // Another save has begun, and a later check will see its end.
      if (expectedSize !== undefined && ((await stat(path).catch(() => undefined))?.size ?? 0) !== expectedSize) return;
      if (!document.isWatched) return;
      document.setAnswer(content === undefined ? undefined : { content, md5: md5Of(content) });
    } catch (error) {
      if (document.isWatched) document.setFailure(new NacosError('DOCUMENT_INVALID', messageOf(error)));
    }
    void layer.update();
  }
}

async function readIfThere(path: string): Promise<string | undefined> {
  try {
    const content = await readTextFile(path);
    if (content === undefined)
      throw new Error('It is not a file. Docker makes a folder when it mounts a missing file.');
    return content;
  } catch (error) {
    if (isMissingFile(error)) return undefined;
    throw error;
  }
}
