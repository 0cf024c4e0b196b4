import * as v from 'valibot';
import type { ClientContext } from '../common/client-context.js';
import { isClusterWorker } from '../common/cluster-worker.js';
import { messageOf } from '../common/nacos.error.js';
import { checkInput, section } from '../common/option-schemas.js';
import { PeriodicTask } from '../common/periodic-task.js';
import { checkInstance, metadataSchema, weightSchema } from '../discovery/instance-rules.js';
import type { NewInstance, WriteResult } from '../discovery/naming.options.js';
import type { InstanceRegistry } from '../discovery/registry/instance-registry.js';
import type { RegisteredInstance } from '../discovery/registry/instance-writes.js';
import {
  GRPC_PORT_KEY,
  type Instance,
  instanceId,
  serviceId,
  type ServiceKey,
} from '../transport/protocol/instance.js';
import type { BoundAddress, OwnAddress } from './choose-address.js';
import type { InstanceChanges, RegistrationSettings } from './registration.options.js';
import { WorkerRoster } from './worker-roster.js';

/** Writes the app's instance, until it is deregistered. In a cluster, the workers keep it up between them. */
export class InstanceWriter {
  private roster?: WorkerRoster;
  private readonly workerCheck?: PeriodicTask;
  private joining?: Promise<void>;
  private takingOver?: Promise<void>;
  private isEnded = false;

  lastResult: WriteResult = 'pending';

  constructor(
    readonly service: ServiceKey,
    private instance: Instance,
    private readonly registry: InstanceRegistry,
    private readonly context: ClientContext,
    workersMs: number,
    moduleName = '',
  ) {
    if (!isClusterWorker()) return;
    this.roster = new WorkerRoster(`${moduleName} ${serviceId(service)} ${instanceId(instance)}`);
    this.workerCheck = new PeriodicTask(context.problems, 'Looking for workers that left', () =>
      this.replaceDepartedWorkers(),
    );
    this.workerCheck.start(workersMs);
  }

  /** Missing until the first write, and after that one was rejected. */
  get state(): RegisteredInstance | undefined {
    return this.registry.find(this.service, this.instance)[0];
  }

  async write(instance: Instance): Promise<void> {
    this.instance = instance;
    if (this.roster)
      await (this.joining ??= this.roster.join().catch((error: unknown) => this.stopCoordinating(error)));
    if (!this.isEnded) this.lastResult = await this.registry.register(this.service, instance);
  }

  /** A server that keys instances by address drops ours with the worker that wrote it last. */
  private async replaceDepartedWorkers(): Promise<void> {
    if (this.isEnded || !this.joining) return;
    const registerAgain = async (): Promise<boolean> =>
      !this.isEnded &&
      (await this.registry.registerAgain(this.service, this.state?.instance ?? this.instance)) === 'confirmed';
    await (this.takingOver = this.roster?.takeOver(registerAgain));
  }

  async end(): Promise<WriteResult | 'handed over'> {
    const isRepeat = this.isEnded;
    this.isEnded = true;
    this.workerCheck?.close();
    if (!this.roster || isRepeat) return this.registry.deregister(this.service, this.instance);
    await Promise.allSettled([this.joining, this.takingOver]);
    let outcome: Promise<WriteResult | 'handed over'> | undefined;
    const release = async (isTakenOver: boolean): Promise<void> => {
      outcome = isTakenOver
        ? this.registry.leaveToOthers(this.service, this.instance).then(() => 'handed over')
        : this.registry.deregister(this.service, this.instance);
      await Promise.allSettled([outcome]);
    };
    await this.roster?.leave(release).catch((error: unknown) => this.stopCoordinating(error));
    return outcome ?? this.registry.deregister(this.service, this.instance);
  }

  private stopCoordinating(error: unknown): void {
    this.roster = undefined;
    this.context.log.warn(
      `This worker cannot coordinate with the others through the temporary folder, so its exit may deregister them all. ` +
        `Point TMPDIR at a writable folder. ${messageOf(error)}`,
    );
  }
}

export function describeInstance(
  { ip, port }: Pick<OwnAddress, 'ip' | 'port'>,
  { cluster, ephemeral }: RegistrationSettings,
  bound: BoundAddress | undefined,
  { weight, metadata: given }: InstanceChanges,
): Instance {
  const metadata = { secure: bound?.secure || undefined, [GRPC_PORT_KEY]: bound?.grpcPort, ...given };
  return checkInstance({ ip, port, weight, ephemeral, metadata: metadata as NewInstance['metadata'] }, cluster);
}

const changesSchema = section({ weight: v.optional(weightSchema), metadata: v.optional(metadataSchema) });

export function mergeChanges(before: InstanceChanges, changes: InstanceChanges): InstanceChanges {
  const { weight = before.weight } = checkInput(changesSchema, changes, 'The update');
  // The check of the whole drops what is `undefined`.
  return checkInput(changesSchema, { weight, metadata: { ...before.metadata, ...changes.metadata } }, 'The update');
}
