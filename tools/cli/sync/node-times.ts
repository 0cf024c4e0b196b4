import { readChanges } from '../../../lib/admin/history.js';
import type { ConfigAdminTransport } from '../../../lib/transport/protocol/admin.js';
import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import { unlessHidden } from '../optional-read.js';
import type { RemoteDocument } from './synced-document.js';

const MAX_NODE_LAG_MS = 10_000;

/**
 * In a cluster on embedded storage, each node gives a change its own time. So a version that was pulled from another node
 * keeps its noted name. The history, whose times all nodes share, tells that case from a quick rollback.
 */
export async function matchNotedVersion(
  api: ConfigAdminTransport,
  remote: RemoteDocument,
  noted: readonly string[],
): Promise<RemoteDocument> {
  if (noted.includes(remote.version)) return remote;
  const isNear = (each: string): boolean => Math.abs(parseTime(each) - parseTime(remote.version)) <= MAX_NODE_LAG_MS;
  const version = noted.find((each) => each.startsWith(remote.fingerprint) && isNear(each));
  if (!version) return remote;
  const isChanged = await unlessHidden(isChangedAfter(api, remote, parseTime(version)));
  return isChanged === false ? { ...remote, version } : remote;
}

/** `NaN` for a version that has no time. */
function parseTime(version: string): number {
  return Number(version.split('.')[1]);
}

async function isChangedAfter(api: ConfigAdminTransport, key: DocumentKey, timeMs: number): Promise<boolean> {
  for await (const { isGray, at } of readChanges(api, key)) if (!isGray) return at.getTime() > timeMs;
  return false;
}
