import { setMaxListeners } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { ClientContext } from '../../common/client-context.js';
import { detached } from '../../common/detached.js';
import { NacosError } from '../../common/nacos.error.js';
import { deferred, pause } from '../../common/waiting.js';
import type { BindingSpec } from '../values/binding.js';
import type { ConfigValues } from '../values/config-values.js';
import type { BoundValue, LiveValues } from './live-values.js';
import { safeMessageOf, UserTask } from './user-code.js';

export interface ResourceSpec<T> {
  readonly binding: BindingSpec;
  readonly graceMs: number;
  readonly create: (settings: unknown) => T | Promise<T>;
  readonly dispose?: (resource: T) => unknown;
}

/** One result of `create`, and what it was made from. */
interface Generation<T> {
  readonly resource: T;
  readonly settings: unknown;
  readonly values: ConfigValues;
}

/** Keeps an object, such as a pool, in line with the settings below a prefix. A failed rebuild is tried again. */
export class RefreshedResource<T> extends UserTask {
  private readonly binding: BoundValue;
  private readonly closing = new AbortController();
  private generation?: Generation<T>;
  /** Resolves when newer settings make the build under way useless. */
  private outdated = deferred();

  constructor(
    private readonly spec: ResourceSpec<T>,
    private readonly live: LiveValues,
    { problems, lifetime }: ClientContext,
  ) {
    super(spec.binding.owner, problems);
    this.binding = live.bind(spec.binding);
    live.startReads.declare(spec.binding.key, { runsCode: true });
    this.binding.listeners.push(() => this.outdated.resolve());
    setMaxListeners(0, this.closing.signal);
    lifetime.own(this);
  }

  get current(): T {
    return this.generation!.resource;
  }

  /** Makes the first object. There is no older one to keep, so a failure rejects. */
  async start(): Promise<void> {
    await this.track(this.catchUp()).catch((error: NacosError) => {
      throw new NacosError(error.code, `${this.name} could not be created: ${error.message}`);
    });
    this.binding.listeners.push(() => void this.run());
    // For an edit that came just as the first object was made.
    void this.run();
  }

  override close(): Promise<void> {
    if (this.generation) this.retire(this.generation);
    // Ends every grace period, oldest first.
    this.closing.abort();
    return super.close();
  }

  protected describeFailure(): string {
    return `${this.name} could not be created with the new settings. The old one stays in use.`;
  }

  /** A `create` may never settle, so newer settings do not wait for it. */
  protected async catchUp(): Promise<void> {
    while (!this.generation || !isDeepStrictEqual(this.generation.settings, this.binding.value)) {
      this.outdated = deferred();
      const creating = this.create();
      const created = await Promise.race([creating, this.outdated.promise]);
      if (created) return this.install(created);
      creating.then((late) => this.discard(late)).catch(() => undefined);
    }
  }

  private async create(): Promise<Generation<T>> {
    const settings = this.binding.value;
    const { values } = this.live;
    try {
      return { resource: await detached(() => this.spec.create(settings)), settings, values };
    } catch (error) {
      throw new NacosError('CREATE_FAILED', safeMessageOf(error, [this.generation?.values ?? values, values]));
    }
  }

  private async install(created: Generation<T>): Promise<void> {
    const old = this.generation;
    // `create` may have reconfigured the old object, and given that back.
    const isNew = !old || old.resource !== created.resource;
    const isClosed = this.closing.signal.aborted;
    if (!isClosed || !old) this.generation = created;
    if (isClosed && isNew) await this.dispose(created);
    else if (old && isNew) this.retire(old);
  }

  /** If the late `create` has reconfigured the object in use, that needs the current settings again. */
  private discard(late: Generation<T>): Promise<void> {
    if (late.resource !== this.generation?.resource) return this.track(this.dispose(late));
    this.generation = late;
    return this.run();
  }

  /** Requests that took the old object may go on using it for the grace period. */
  private retire(old: Generation<T>): void {
    if (this.spec.dispose) void this.track(pause(this.spec.graceMs, this.closing.signal).then(() => this.dispose(old)));
  }

  private async dispose({ resource, values }: Generation<T>): Promise<void> {
    try {
      await detached(() => this.spec.dispose?.(resource));
      this.problems.resolve(this, 'handler');
    } catch (error) {
      const reason = `${this.name} could not dispose of an old object.`;
      const note = safeMessageOf(error, [values, this.live.values]);
      this.problems.report(this, { kind: 'handler', reason, note, level: 'error', logAgain: true });
    }
  }
}
