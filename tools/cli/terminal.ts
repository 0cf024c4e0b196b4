import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import type { Log } from '../../lib/common/log.js';
import type { Environment } from '../../lib/client/options/environment.js';

/** What a command uses of its process. Tests pass their own, and so need no child process. */
export interface Io {
  readonly stdin: Readable & { readonly isTTY?: boolean };
  readonly stdout: Writable & { readonly isTTY?: boolean };
  readonly stderr: Writable & { readonly isTTY?: boolean };
  readonly env: Environment;
  /** Aborts with the name of the signal. */
  readonly signal: AbortSignal;
  /** Emits each signal, for `exec` to pass on. */
  readonly signals?: Pick<NodeJS.EventEmitter, 'on' | 'off'>;
}

const PROGRESS_PERIOD_MS = 100;
const CLEAR_LINE = '\r\u001b[K';

/** What could move the cursor, set the clipboard, fake a line or reorder the text. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** The escapes are JSON's, so this also leaves the meaning of a line of JSON as it is. */
export function safeLine(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function safeText(text: string): string {
  return text.replace(/\r(?=\n)/g, '').replace(/[^\n\t]+/g, safeLine);
}

/** Results go to stdout, as text or as lines of JSON, and everything else to stderr. */
export class Terminal {
  private readonly stopping = new AbortController();

  private progressAt = -Infinity;
  private showsProgress = false;

  json = false;
  /** For a command that has run to its end and still has something to report, as `diff` has. */
  exitCode = 0;
  /** Why stdout failed, unless its reader just left. */
  writeError?: Error;

  readonly log: Log = {
    log: (message) => this.note(message),
    warn: (message) => this.note(`warning: ${message}`),
    error: (message) => this.note(`error: ${message}`),
    debug() {},
  };

  constructor(readonly io: Io) {
    io.signal.addEventListener('abort', () => this.stopping.abort());
    if (io.signal.aborted) this.stopping.abort();
    io.stderr.on('error', () => undefined);
    io.stdout.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE' && error.code !== 'ECONNRESET') this.writeError ??= error;
      this.stopping.abort();
    });
  }

  /** Resolves on a signal, or when nobody reads the output any more. */
  async stopped(): Promise<void> {
    if (!this.stopping.signal.aborted) await once(this.stopping.signal, 'abort');
  }

  result(value: unknown, lines: readonly string[]): void {
    this.lines(this.json ? [JSON.stringify(value)] : lines);
  }

  /** With `--json` it goes to stdout, as a result does. */
  error(code: string, message: string, lines: readonly string[] = [message]): void {
    if (this.json) this.result({ error: { code, message } }, []);
    else for (const line of lines) this.log.error(line);
  }

  progress(task: string, done: number, total: number): void {
    this.status(`${task}: ${done} of ${total}`);
  }

  /** One line on a terminal, which the next output replaces. A file or a pipe gets nothing. */
  status(line: string): void {
    if (!this.io.stderr.isTTY || performance.now() - this.progressAt < PROGRESS_PERIOD_MS) return;
    this.progressAt = performance.now();
    this.showsProgress = true;
    this.io.stderr.write(`${CLEAR_LINE}${line}`);
  }

  lines(lines: readonly string[]): void {
    this.clearProgress();
    this.io.stdout.write(lines.map((line) => `${safeLine(line)}\n`).join(''));
  }

  /** A file or a pipe gets the exact bytes. */
  document(value: unknown, content: string): void {
    if (this.json) this.result(value, []);
    else this.io.stdout.write(this.io.stdout.isTTY ? safeText(endingInNewline(content)) : content);
  }

  note(message: string): void {
    this.clearProgress();
    this.io.stderr.write(`${safeLine(message)}\n`);
  }

  /** A note that is left out with `--json`, where the result says the same. */
  hint(message: string): void {
    if (!this.json) this.note(message);
  }

  /** Waits until the output is written, or known to have failed. */
  async flush(): Promise<void> {
    this.clearProgress();
    const written = new Promise<Error | null | undefined>((resolve) => this.io.stdout.write('', resolve));
    // A stream reports a failure to the callback first, and to its listeners after.
    await Promise.race([written.then((error) => error && this.stopped()), this.stopped()]);
  }

  private clearProgress(): void {
    if (this.showsProgress) this.io.stderr.write(CLEAR_LINE);
    this.showsProgress = false;
  }
}

export function endingInNewline(text: string): string {
  return text.endsWith('\n') ? text : `${text}\n`;
}

/** The last column is not padded. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(safeLine));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  return cells.map((row) =>
    row
      .map((cell, column) => (column === row.length - 1 ? cell : cell.padEnd(widths[column]!)))
      .join('  ')
      .trimEnd(),
  );
}
