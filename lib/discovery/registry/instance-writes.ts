import { isOutage, type NacosError } from '../../common/nacos.error.js';
import type { ProblemReport } from '../../common/problems.js';
import type { Reconciler } from '../../common/reconciler.js';
import { type Instance, type ServiceKey, serviceId } from '../../transport/protocol/instance.js';
import type { WriteResult } from '../naming.options.js';

export interface RegisteredInstance {
  readonly service: ServiceKey;
  readonly instance: Instance;
  readonly state: WriteResult;
  /** Why the last write or heartbeat failed, until one succeeds. */
  readonly failure?: NacosError;
}

export interface ConfirmedWrite {
  readonly service: ServiceKey;
  readonly instance: Instance;
  readonly isRemoval: boolean;
}

/** An instance to remove. With no `clusterName`, it is that of any cluster. */
export type AddressFilter = Pick<Instance, 'ip' | 'port'> & Partial<Pick<Instance, 'clusterName'>>;

export function isAt({ ip, port, clusterName }: Instance, address: AddressFilter): boolean {
  return ip === address.ip && port === address.port && clusterName === (address.clusterName ?? clusterName);
}

interface OnRejection {
  /** Whether the rejection was for another change of the same write. */
  isWritten?(error: unknown): boolean;
  /** A rejection would come again at each try, so this takes the change back. */
  undo?(): unknown;
}

/** Waits for the write of a changed desired state. After an outage the desired state stays, and is retried. */
export async function commit<K>(writes: Reconciler<K>, key: K, onRejection: OnRejection): Promise<WriteResult> {
  try {
    await writes.run(key);
    return 'confirmed';
  } catch (error) {
    if (isOutage(error)) return 'pending';
    if (onRejection.isWritten?.(error)) return 'confirmed';
    if (!onRejection.undo) throw error;
    onRejection.undo();
    await writes.run(key).catch(() => undefined);
    throw error;
  }
}

/** Waits for all writes, even if one is rejected, so that none is still on its way when the caller hears of that. */
export async function resultOfAll(writes: readonly Promise<WriteResult>[]): Promise<WriteResult> {
  await Promise.allSettled(writes);
  return (await Promise.all(writes)).includes('pending') ? 'pending' : 'confirmed';
}

export function writeProblem(service: ServiceKey, { message }: NacosError): ProblemReport {
  const reason = `Nacos has not confirmed this app's instances of ${serviceId(service)}. ${message}`;
  return { kind: 'registration', reason };
}
