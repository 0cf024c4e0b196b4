// `.nacos/synced.json`: how each document was when the folder and a server last agreed on it. It is meant for Git, so it has
// one line for each document and no checksum.
// This is stored user data: every later release must read it, so change it only together with the format version.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as v from 'valibot';
import { parseObject } from '../../../lib/common/json.js';
import { NacosError } from '../../../lib/common/nacos.error.js';
import { sortedBy } from '../../../lib/common/sorted-by.js';
import { unlessMissing } from '../../embedded/folder/scan.js';
import { writeAtomically } from '../../../lib/common/storage/atomic-file.js';

const FORMAT_VERSION = 1;

const fileSchema = v.object({
  format: v.literal(FORMAT_VERSION),
  servers: v.record(v.string(), v.record(v.string(), v.pipe(v.string(), v.regex(/^[\da-f]{32}( [\da-f]{32})?$/)))),
});

/** The fingerprints of both sides. They differ if the server has a type or a description that the folder does not state. */
export interface Baseline {
  readonly local: string;
  readonly remote: string;
}

type Servers = Map<string, Map<string, string>>;

export class SyncState {
  private readonly own: Map<string, string>;
  private isChanged = false;

  private constructor(
    private readonly path: string,
    private readonly servers: Servers,
    server: string,
  ) {
    this.own = servers.get(server) ?? new Map();
    servers.set(server, this.own);
  }

  static async open(root: string, server: string): Promise<SyncState> {
    const path = join(root, '.nacos', 'synced.json');
    const bytes = await unlessMissing(readFile(path));
    if (!bytes) return new SyncState(path, new Map(), server);
    const json = parseObject(new TextDecoder().decode(bytes));
    const result = v.safeParse(fileSchema, json);
    if (!result.success) {
      const why = Number(json?.format) > FORMAT_VERSION ? 'a later release wrote it' : 'it is damaged';
      throw new NacosError('INVALID_ARGUMENT', `Cannot read ${path}: ${why}. Restore it, or delete it and pull again.`);
    }
    const servers = Object.entries(result.output.servers);
    return new SyncState(path, new Map(servers.map(([name, lines]) => [name, new Map(Object.entries(lines))])), server);
  }

  /** One server can have several addresses. So a line for another address counts, if it has this server's version. */
  baselineOf(id: string, remote: string | undefined): Baseline | undefined {
    const ofAllServers = Array.from(this.servers.values(), (lines) => lines.get(id));
    const line = this.own.get(id) ?? ofAllServers.find((each) => remote && each?.endsWith(remote));
    return line === undefined ? undefined : { local: line.slice(0, 32), remote: line.slice(-32) };
  }

  /** Of the documents that this server has held. */
  ids(): string[] {
    return [...this.own.keys()];
  }

  set(id: string, baseline: Baseline | undefined): void {
    const line = baseline && [...new Set([baseline.local, baseline.remote])].join(' ');
    this.isChanged ||= line !== this.own.get(id);
    if (line === undefined) this.own.delete(id);
    else this.own.set(id, line);
  }

  async save(): Promise<void> {
    if (!this.isChanged) return;
    const sorted = <T>(map: Map<string, T>): [string, T][] => sortedBy([...map], ([name]) => name);
    const servers = sorted(this.servers).map(([name, lines]) => [name, Object.fromEntries(sorted(lines))]);
    const file = { format: FORMAT_VERSION, servers: Object.fromEntries(servers) };
    await writeAtomically(this.path, `${JSON.stringify(file, null, 2)}\n`);
  }
}
