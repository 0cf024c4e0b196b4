import { messageOf, NacosError } from '../../common/nacos.error.js';
import { PeriodicTask } from '../../common/periodic-task.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { md5Of } from '../../transport/protocol/document.js';
import { PolledFile } from '../../common/storage/polled-file.js';
import { readTextFile } from '../documents/text-file.js';
import type { DocumentLayer } from './document-layer.js';

const CHECK_MS = 200;

/** Feeds the layers of `config.files`. */
export class LocalFiles {
  private readonly files: readonly (readonly [DocumentLayer, PolledFile<string>])[];
  private readonly timer: PeriodicTask;
  private isClosed = false;

  constructor(layers: readonly DocumentLayer[], problems: ProblemRegistry) {
    this.files = layers
      .filter(({ spec }) => spec.file)
      .map((layer) => [layer, new PolledFile(layer.spec.file!.path, readLocalFile)]);
    this.timer = new PeriodicTask(problems, 'Checking config.files', () =>
      Promise.all(this.files.map(async ([layer, file]) => (await file.poll()) && feed(layer, file))),
    );
  }

  async load(): Promise<void> {
    await Promise.all(this.files.map(([layer, file]) => file.load().then(() => feed(layer, file))));
    if (this.files.some(([layer]) => layer.spec.refresh) && !this.isClosed) this.timer.start(CHECK_MS);
  }

  close(): void {
    this.isClosed = true;
    this.timer.close();
  }
}

function feed({ document }: DocumentLayer, file: PolledFile<string>): void {
  try {
    const { content } = file;
    const stored = content === undefined ? null : { content, md5: md5Of(content) };
    document.receive({ answer: { source: 'file', stored } });
  } catch (error) {
    document.receive({ ...document.lastRead, failure: new NacosError('DOCUMENT_INVALID', messageOf(error)) });
  }
}

async function readLocalFile(path: string): Promise<string> {
  const content = await readTextFile(path);
  if (content === undefined) throw new Error('It is not a file. Docker makes a folder when it mounts a missing file.');
  return content;
}
