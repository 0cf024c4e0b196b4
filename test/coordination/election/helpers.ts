import { type Election, NacosClient, type NacosClientOptions } from '../../../lib/index.js';
import { LEASE_GROUP } from '../../../lib/transport/protocol/names.js';
import { cleanup } from '../../support/cleanup.js';
import { RecordingLog } from '../../support/recording-log.js';

export const IN_LEASE_GROUP = { group: LEASE_GROUP };

/** So long that a test which passes cannot have waited for a lease to run out. */
export const LONG = { leaseMs: 600_000 };

export async function startClient(server: { serverAddr: string }, options: NacosClientOptions = {}) {
  const log = new RecordingLog();
  const client = await NacosClient.start({ serverAddr: server.serverAddr, logger: log, ...options });
  cleanup(() => client.close());
  return { client, log, elections: client.elections };
}

export function signalOf(election: Election) {
  return election.runIfLeader(({ signal }) => signal)!;
}
