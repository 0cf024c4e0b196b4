import type { LeaderElection } from '../../lib/coordination/election/leader-election.js';
import { DEFAULT_LEASE_MS, formatRecord, parseRecord } from '../../lib/coordination/election/lease-record.js';
import type { MemoryConfig } from './memory-config.js';

const OTHER_REPLICA = 'another replica';

/** Lets an imagined replica take an election's lease, or release it. Resolves once the app has noticed. */
export async function setLeader(
  config: MemoryConfig,
  elections: LeaderElection,
  name: string,
  isLeader: boolean,
): Promise<void> {
  const { leases } = await elections.load();
  const lease = leases.get('election', name);
  const { key } = lease.parts.document;
  const { holder, term = 0 } = parseRecord(config.get(key)?.content ?? '') ?? {};
  if (isLeader !== (holder === OTHER_REPLICA)) return;
  config.set(key, formatRecord({ holder: isLeader ? null : OTHER_REPLICA, term: term + 1, leaseMs: DEFAULT_LEASE_MS }));
  await leases.run(lease);
}
