import { messageOf, NacosError } from '../../common/nacos.error.js';
import { PeriodicTask } from '../../common/periodic-task.js';
import { PolledFile } from '../../common/storage/polled-file.js';
import { md5Of } from '../../transport/protocol/document.js';
import { readTextFile } from '../documents/text-file.js';
import { DocumentLayer } from './document-layer.js';

const CHECK_MS = 200;

/** One of `config.files`. Its answers come from the disk, pass no filter and are not saved. */
export class FileLayer extends DocumentLayer {
  private readonly file = new PolledFile(this.spec.file!.path, readLocalFile);
  private readonly timer = new PeriodicTask(this.context.problems, 'Checking config.files', async () => {
    if (await this.file.poll()) this.takeContent();
  });

  override get name(): string {
    return `the file ${this.key.dataId}`;
  }

  async load(): Promise<void> {
    await this.file.load();
    this.takeContent();
    if (this.spec.refresh && this.isWatched) this.timer.start(CHECK_MS);
  }

  override stop(): void {
    this.timer.close();
    super.stop();
  }

  protected override describeAbsence(): string {
    return `The file ${this.file.path} does not exist. Create it, or mark it optional in config.files.`;
  }

  private takeContent(): void {
    try {
      const { content } = this.file;
      const stored = content === undefined ? null : { content, md5: md5Of(content) };
      this.receive({ answer: { source: 'file', stored } });
    } catch (error) {
      this.receive({ ...this.lastRead, failure: new NacosError('DOCUMENT_INVALID', messageOf(error)) });
    }
  }
}

async function readLocalFile(path: string): Promise<string> {
  const content = await readTextFile(path);
  if (content === undefined) throw new Error('It is not a file. Docker makes a folder when it mounts a missing file.');
  return content;
}
