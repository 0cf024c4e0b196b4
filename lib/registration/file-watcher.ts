import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { promisify } from 'node:util';

interface ProcessInfo {
  readonly parentId: number;
  readonly command: readonly string[];
}

/** Enough for a watcher that runs `npm start`, which runs the Nest CLI, with a shell before each. */
const MAX_ANCESTORS = 7;
const WATCH_FLAG = /^(?:--watch|-[a-z]*w[a-z]*)$/;
const ALWAYS_WATCHING = new Set(['nodemon', 'node-dev', 'ts-node-dev', 'tsnd', 'tsc-watch']);

/**
 * The name of the file watcher that runs this process, if one does. The Nest CLI sets no variable and stops the app with
 * a plain SIGTERM, so only its command line tells. Call this early: at a restart, the shell between us dies first.
 */
export async function findFileWatcher(): Promise<string | undefined> {
  if (process.env.WATCH_REPORT_DEPENDENCIES) return 'node --watch';
  // There, watchers end the process with no signal.
  if (process.platform === 'win32') return undefined;
  const read = process.platform === 'linux' ? readFromProc : readFromPs;
  try {
    for (let id = process.ppid, depth = 0; id > 0 && depth < MAX_ANCESTORS; depth++) {
      const { parentId, command } = await read(id);
      const watcher = fileWatcherIn(command);
      if (watcher) return watcher;
      id = parentId;
    }
  } catch {
    // An ancestor has exited or is hidden from us. The full drain is the safe guess.
  }
  return undefined;
}

export function fileWatcherIn(command: readonly string[]): string | undefined {
  const ownWords = command.includes('--') ? command.slice(0, command.indexOf('--')) : command;
  for (const [index, word] of ownWords.entries()) {
    // Node gets a script by its path. A bare word after the program is only an argument.
    if (index > 0 && !word.includes('/')) continue;
    const program = word.endsWith('/tsx/dist/cli.mjs') ? 'tsx' : basename(word, '.js');
    const args = ownWords.slice(index + 1);
    if (program === 'nest' && args.some((arg) => WATCH_FLAG.test(arg))) return 'nest --watch';
    if (program === 'tsx' && args[0] === 'watch') return 'tsx watch';
    if (ALWAYS_WATCHING.has(program)) return program;
  }
  return undefined;
}

function readFromProc(id: number): ProcessInfo {
  const parentId = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${id}/status`, 'utf8'))?.[1]);
  return { parentId, command: readFileSync(`/proc/${id}/cmdline`, 'utf8').split('\0') };
}

export async function readFromPs(id: number): Promise<ProcessInfo> {
  const args = ['-ww', '-o', 'ppid=', '-o', 'args=', '-p', String(id)];
  const { execFile } = await import('node:child_process');
  const { stdout } = await promisify(execFile)('ps', args, { timeout: 2000 });
  const [parentId, ...command] = stdout.trim().split(/\s+/);
  return { parentId: Number(parentId), command };
}
