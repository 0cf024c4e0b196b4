import { execFile } from 'node:child_process';
import { posix } from 'node:path';
import { NacosError } from '../../../lib/common/nacos.error.js';
import { documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { dataIdOfFile, isLeftover, scopeOfFolder } from '../../embedded/folder/layout.js';
import { HASH_LENGTH } from './synced-document.js';

/** A changed file in `git log --raw -z`, with its new blob. A merge has a colon, a mode and a blob more for each parent. */
const CHANGE = /:[^\0]* ([\da-f]+) [A-Z]+\0([^\0]*)\0/g;
const TREE_ENTRY = /([\da-f]+)\t([^\0]*)\0/g;
/** A user's settings must not change what the log has. */
const LOG = '-c log.follow=false -c diff.relative=false log --no-show-signature --format= --full-history --root';
const RAW_CHANGES = '--raw -c -z --no-abbrev --no-renames';

/** What the commits up to `HEAD` have had in a folder. Paths are relative to it. It only reads. */
export class GitHistory {
  /** For each path, how many commits gave it each blob. */
  private readonly counts = new Map<string, Map<string, number>>();
  private readonly blobsAtHead = new Map<string, string>();
  /** The latest path of each document, by id. */
  private readonly documents = new Map<string, { readonly key: DocumentKey; readonly path: string }>();
  /** The first commit, which tells one repository from another. A shallow clone does not know it. */
  repository?: string;

  private constructor(
    private readonly top: string,
    private readonly prefix: string,
    readonly isShallow: boolean,
  ) {}

  /** `undefined` if Git is not installed, or the folder is in no repository. */
  static async open(root: string): Promise<GitHistory | undefined> {
    const facts = await runGit(
      root,
      'rev-parse --show-toplevel --show-prefix --is-shallow-repository -q --verify HEAD',
    );
    if (facts === undefined) return undefined;
    const [top = '', prefix = '', isShallow, head] = facts.split('\n');
    const history = new GitHistory(top, prefix, isShallow === 'true');
    if (!head) return history;
    const [log = '', tree = '', firstCommits = ''] = await Promise.all([
      runGit(root, `${LOG} ${RAW_CHANGES} ${head} -- .`),
      runGit(root, `ls-tree -r -z ${head}`),
      runGit(root, `rev-list --max-parents=0 ${head} --`),
    ]);
    for (const [, blob, path] of log.matchAll(CHANGE)) history.count(path!.slice(prefix.length), shorten(blob!));
    for (const [, blob, path] of tree.matchAll(TREE_ENTRY)) history.blobsAtHead.set(path!, shorten(blob!));
    if (!history.isShallow) history.repository = shorten(firstCommits.trim().split('\n').at(-1)!);
    return history;
  }

  /** Whether any file of the folder was ever committed. */
  get tracksFolder(): boolean {
    return this.counts.size > 0;
  }

  namespaces(): string[] {
    return [...new Set(Array.from(this.documents.values(), ({ key }) => key.namespace))];
  }

  findPath(key: DocumentKey): string | undefined {
    return this.documents.get(documentId(key))?.path;
  }

  hasHad(path: string): boolean {
    return this.counts.has(path);
  }

  countCommits(path: string, blob: string): number {
    return this.counts.get(path)?.get(blob) ?? 0;
  }

  isAtHead(path: string, blob: string | undefined): boolean {
    return this.blobsAtHead.get(path) === blob;
  }

  /** The blob that a commit would make of each file, so after Git's line-end rules and filters. */
  async hashFiles(paths: readonly string[]): Promise<Map<string, string>> {
    if (paths.length === 0) return new Map();
    const input = paths.map((path) => `${this.prefix}${path}\n`).join('');
    const blobs = (await runGit(this.top, 'hash-object --stdin-paths', input))!.split('\n');
    return new Map(paths.map((path, index) => [path, shorten(blobs[index]!)]));
  }

  async findIgnored(paths: readonly string[]): Promise<Set<string>> {
    if (paths.length === 0) return new Set();
    const input = paths.map((path) => `${this.prefix}${path}\0`).join('');
    const ignored = (await runGit(this.top, 'check-ignore --stdin -z', input))!.split('\0');
    return new Set(ignored.map((path) => path.slice(this.prefix.length)));
  }

  private count(path: string, blob: string): void {
    if (!this.counts.has(path)) {
      this.counts.set(path, new Map());
      const key = parseDocumentPath(path);
      if (key && !this.findPath(key)) this.documents.set(documentId(key), { key, path });
    }
    this.counts.get(path)!.set(blob, this.countCommits(path, blob) + 1);
  }
}

function shorten(objectId: string): string {
  return objectId.slice(0, HASH_LENGTH);
}

function parseDocumentPath(path: string): DocumentKey | undefined {
  const { dir, base } = posix.parse(path);
  const scope = isLeftover(base) ? undefined : scopeOfFolder(dir);
  const dataId = scope && dataIdOfFile(base);
  return scope && dataId ? { ...scope, dataId } : undefined;
}

/** `line` has only our own words and object ids. Paths go through `input`. */
function runGit(cwd: string, line: string, input = ''): Promise<string | undefined> {
  // Inside a hook, GIT_DIR is set, and would make Git take the folder for the top of the work tree.
  const env = { ...process.env, LC_ALL: 'C', GIT_DIR: undefined, GIT_WORK_TREE: undefined };
  return new Promise((resolve, reject) => {
    const child = execFile('git', line.split(' '), { cwd, env, maxBuffer: Infinity }, (error, stdout, stderr) => {
      // 1 means that there is no commit yet, or no ignored file.
      if (!error || error.code === 1) resolve(stdout);
      else if (error.code === 'ENOENT' || stderr.includes('not a git repository')) resolve(undefined);
      else reject(new NacosError('INVALID_ARGUMENT', `Cannot read the folder's history. Git says: ${stderr.trim()}`));
    });
    // If Git ends before it has read the input, its exit code tells why.
    child.stdin?.on('error', () => undefined).end(input);
  });
}
