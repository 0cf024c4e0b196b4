import { readFile, stat } from 'node:fs/promises';
import { pause } from '../../common/waiting.js';
import { isMissingFile } from '../../common/storage/cache-folder.js';
import { MAX_LIST_BYTES } from './list-text.js';

const SETTLE_MS = 250;
const LONG_UNTOUCHED_MS = 10_000;
const MAX_REREADS = 8;

/** A list file that people and scripts rewrite in place, so that a read may meet it empty or half-written. */
export class SettledFile {
  private settled?: string;

  constructor(private readonly path: string) {}

  /** The empty text if there is no file. */
  async read(signal: AbortSignal): Promise<string> {
    let text = await this.readNow();
    if (text === this.settled) return text;
    // An app's start need not wait for a file that nobody has touched lately.
    if (this.settled === undefined && (await this.ageMs()) > LONG_UNTOUCHED_MS) return (this.settled = text);
    for (let rereads = 0; rereads < MAX_REREADS; rereads++) {
      const before = text;
      await pause(SETTLE_MS, signal);
      text = await this.readNow();
      if (text !== before) continue;
      if (isCutShort(text, this.settled)) throw new Error('the file ends in the middle of a line that it had before');
      return (this.settled = text);
    }
    throw new Error('the file is still being written');
  }

  private ageMs(): Promise<number> {
    return stat(this.path).then(
      ({ mtimeMs }) => Date.now() - mtimeMs,
      () => 0,
    );
  }

  private async readNow(): Promise<string> {
    try {
      if ((await stat(this.path)).size > MAX_LIST_BYTES) throw new Error('the file is larger than the limit of 1 MiB');
      return await readFile(this.path, 'utf8');
    } catch (error) {
      if (isMissingFile(error)) return '';
      throw error;
    }
  }
}

/** A writer that stopped for good, as on a full disk, leaves `10.0.0.2:88`, which parses. */
function isCutShort(text: string, before = ''): boolean {
  const lastLine = text.slice(text.lastIndexOf('\n') + 1);
  if (!/^[^#]*[^\s#,;]$/.test(lastLine) || !before.endsWith('\n')) return false;
  const longer = before.split('\n').filter((line) => line.startsWith(lastLine));
  return longer.length > 0 && longer.every((line) => /[^\s#,;?]/.test(line.charAt(lastLine.length)));
}
