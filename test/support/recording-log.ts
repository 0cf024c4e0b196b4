import { inspect } from 'node:util';

/** A logger for Nest or for a plain class, which keeps its lines. */
export class RecordingLog {
  readonly entries: { level: string; text: string }[] = [];

  log = this.recorder('log');
  warn = this.recorder('warn');
  error = this.recorder('error');
  debug = this.recorder('debug');

  /** The lines of one level, or of all that show by default. */
  lines(level?: string) {
    return this.entries.filter((entry) => (level ? entry.level === level : entry.level !== 'debug')).map((e) => e.text);
  }

  get text() {
    return this.entries.map((entry) => entry.text).join('\n');
  }

  private recorder(level: string) {
    return (...parts: unknown[]) => {
      const text = parts.map((part) => (typeof part === 'string' ? part : inspect(part, { depth: 8 }))).join(' ');
      this.entries.push({ level, text });
    };
  }
}
