import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { unescape } from 'node:querystring';
import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { isMissingFile } from '../../common/storage/atomic-file.js';
import { safeName } from '../../common/storage/safe-name.js';
import { type Instance, parseServiceId, serviceId, toInstance } from '../../transport/protocol/instance.js';

// The failover folder has the Java client's names and formats, so that its files can be dropped in.

export const SWITCH_FILE = '00-00---000-VIPSRV_FAILOVER_SWITCH-000---00-00';

/** The switch, Java's side files, temporary files, and what editors leave behind. */
export const NOT_A_SERVICE = /^00-00---|(?:@@|%40%40)(?:meta|special-url)$|^[.#]|~$|\.(?:bak|orig|swp|tmp)$/i;

export interface FailoverFile {
  readonly id: string;
  readonly instances: readonly Instance[];
}

const BACKUP_FORMAT = 1;
const MAX_NAME_LENGTH = 200;
/** Windows drops a final dot and has device names such as `nul.x`; `.jsonl` marks our own records. */
const MISREAD_NAME = /\.$|^[^.]{3,4}\.|\.jsonl$/;

const hostsSchema = v.array(
  v.object({
    ip: v.pipe(v.string(), v.nonEmpty()),
    port: v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(65_535)),
    weight: v.nullish(v.number()),
    healthy: v.nullish(v.boolean()),
    enabled: v.nullish(v.boolean()),
    ephemeral: v.nullish(v.boolean()),
    clusterName: v.nullish(v.string()),
    metadata: v.nullish(v.record(v.string(), v.string())),
  }),
);

/** Throws with the cause if the file cannot be trusted whole. */
export function parseFailoverFile(fileName: string, text: string): FailoverFile {
  if (text.includes('\0')) throw new Error('it is not UTF-8');
  const whole = parseObject(text.trim());
  // Old clients wrote one host a line.
  const lines = whole ? [whole] : (text.match(/\S[^\r\n]*/g) ?? []).map(parseObject);
  if (lines.length === 0 || lines.includes(undefined)) throw new Error('it is not whole JSON');
  const service = lines.find((line) => line && 'hosts' in line);
  const hosts = v.safeParse(hostsSchema, service ? service.hosts : lines);
  if (!hosts.success) throw new Error(`hosts.${v.getDotPath(hosts.issues[0]) ?? ''} is missing or wrong`);
  return { id: findServiceId(fileName, service), instances: hosts.output.map(toInstance) };
}

/** Java's name where every file system takes it. `taken` has the lower-case names given so far. */
export function chooseBackupName(id: string, taken: Set<string>): string {
  const javaName = new URLSearchParams({ id }).toString().slice('id='.length).replaceAll('*', '%2A');
  const isUsable = javaName.length <= MAX_NAME_LENGTH && !NOT_A_SERVICE.test(javaName) && !MISREAD_NAME.test(javaName);
  const name = isUsable && !taken.has(javaName.toLowerCase()) ? javaName : `_${safeName(id)}`;
  taken.add(name.toLowerCase());
  return name;
}

export function encodeBackup({ id, instances }: FailoverFile): string {
  const { name, group } = parseServiceId(id);
  const service = { name, groupName: group, clusters: '', hosts: instances };
  return `${JSON.stringify({ ...service, nacosNest: { format: BACKUP_FORMAT, sha256: computeChecksum(service) } })}\n`;
}

/** Whether we wrote this text for this service, and nobody has edited it since. Only then may a backup replace it. */
export function isOwnBackup(text: string, id: string): boolean {
  const { nacosNest, ...service } = parseObject(text) ?? {};
  const { format, sha256 } = (nacosNest ?? {}) as { format?: unknown; sha256?: unknown };
  const isForService = id === `${String(service.groupName)}@@${String(service.name)}`;
  return isForService && format === BACKUP_FORMAT && sha256 === computeChecksum(service);
}

function computeChecksum(service: object): string {
  return hash('sha256', JSON.stringify(service));
}

/** The file's name decides, as in Java, so that a copied file needs no edit. */
function findServiceId(fileName: string, service: Record<string, unknown> | undefined): string {
  const decoded = unescape(fileName.replaceAll('+', ' '));
  const named = decoded.includes('@@') ? serviceId(parseServiceId(decoded)) : undefined;
  const { name, groupName } = service ?? {};
  const group = typeof groupName === 'string' && groupName ? groupName : undefined;
  const stated = typeof name === 'string' ? serviceId(parseServiceId(name, group)) : undefined;
  // File systems change letter case, and editors add an extension.
  const agree = stated && named?.toLowerCase().replace(/\.(json|txt)$/, '') === stated.toLowerCase();
  const id = agree ? stated : (named ?? stated);
  if (!id) throw new Error('neither its name nor its content names a service');
  return id;
}

const MAX_FILE_BYTES = 10 * 1024 * 1024;

export async function readLimited(file: string): Promise<string> {
  if ((await stat(file)).size > MAX_FILE_BYTES) throw new Error('it is larger than the limit of 10 MiB');
  const bytes = await readFile(file);
  // Java writes in the platform's charset, and a garbled label would send calls to the wrong instances.
  if (!isUtf8(bytes)) throw new Error('it is not UTF-8');
  return bytes.toString();
}

/** As in Java, the first line with a 0 or a 1 decides. */
export async function readSwitch(folder: string): Promise<boolean> {
  const text = await readLimited(join(folder, SWITCH_FILE)).catch((error: unknown) =>
    isMissingFile(error) ? '' : Promise.reject(error),
  );
  const decisive = text.split(/[\r\n]+/).find((line) => /^\s*[01]\s*$/.test(line));
  if (!decisive && text.trim()) throw new Error('the switch file must be UTF-8 text that says 0 or 1');
  return decisive?.includes('1') ?? false;
}

/** `undefined` for a folder. */
export async function readServiceFile(
  path: string,
): Promise<(FailoverFile & { isBackup: boolean; updatedAt: Date }) | undefined> {
  const stats = await stat(path);
  if (!stats.isFile()) return undefined;
  const text = await readLimited(path);
  const { id, instances } = parseFailoverFile(basename(path), text);
  if (instances.length === 0) throw new Error('it lists no instance');
  return { id, instances, isBackup: isOwnBackup(text, id), updatedAt: stats.mtime };
}
