import { setMaxListeners } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { ClientContext } from '../../common/client-context.js';
import { detached } from '../../common/detached.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry, ProblemReport } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { pause, withTimeout } from '../../common/waiting.js';
import type { BindingSpec } from '../values/binding.js';
import type { ConfigValues } from '../values/config-values.js';
import type { Binding, LiveValues } from './live-values.js';
import { callUserCode, safeMessageOf, SLOW_CALL_MS } from './user-code.js';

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
export class RefreshedResource<T> {
  private readonly name: string;
  private readonly binding: Binding;
  private readonly problems: ProblemRegistry;
  private readonly reconciler: Reconciler<this>;
  private readonly closing = new AbortController();
  /** The builds and disposals under way, which the shutdown waits for. */
  private readonly pending = new Set<Promise<unknown>>();
  private generation?: Generation<T>;
  private loggedFailure?: string;

  constructor(
    private readonly spec: ResourceSpec<T>,
    private readonly live: LiveValues,
    { problems, lifetime }: ClientContext,
  ) {
    this.name = spec.binding.owner;
    this.binding = live.bind(spec.binding);
    this.problems = problems;
    this.reconciler = new Reconciler(problems, {
      apply: () => callUserCode(this.name, problems, () => this.track(this.rebuild())),
      problemOf: (_, error) => this.problemOf(error),
      recoveryOf: () => `${this.name} has the current settings again.`,
    });
    setMaxListeners(0, this.closing.signal);
    lifetime.own(this);
  }

  get current(): T {
    return this.generation!.resource;
  }

  /** Makes the first object. There is no older one to keep, so a failure rejects. */
  async start(): Promise<void> {
    await this.track(this.rebuild()).catch((error: NacosError) => {
      throw new NacosError(error.code, `${this.name} could not be created: ${error.message}`);
    });
    // The reconciler has reported the failure, and will try again.
    const refresh = (): void => void this.reconciler.run(this).catch(() => undefined);
    this.binding.listeners.push(refresh);
    // For an edit that came while the first object was made.
    refresh();
  }

  async close(): Promise<void> {
    this.reconciler.close();
    if (this.generation) this.retire(this.generation);
    // Ends every grace period, oldest first.
    this.closing.abort();
    await withTimeout<unknown>(Promise.allSettled(this.pending), SLOW_CALL_MS, () =>
      this.problems.warnOnce(`${this.name} is still being disposed of. The shutdown goes on without it.`),
    );
  }

  private async rebuild(): Promise<void> {
    const old = this.generation;
    const settings = this.binding.value;
    const { values } = this.live;
    if (old && isDeepStrictEqual(old.settings, settings)) {
      this.loggedFailure = undefined;
      return;
    }
    let created: Generation<T>;
    try {
      created = { resource: await detached(() => this.spec.create(settings)), settings, values };
    } catch (error) {
      throw new NacosError('CREATE_FAILED', safeMessageOf(error, [old?.values ?? values, values]));
    }
    this.loggedFailure = undefined;
    // `create` may have reconfigured the old object, and given that back.
    const isNew = !old || old.resource !== created.resource;
    const isClosed = this.closing.signal.aborted;
    if (!isClosed || !old) this.generation = created;
    if (isClosed && isNew) await this.dispose(created);
    else if (old && isNew) this.retire(old);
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

  /** Retries that fail in the same way are logged once. */
  private problemOf({ message }: NacosError): ProblemReport {
    const logAgain = message !== this.loggedFailure;
    this.loggedFailure = message;
    const reason = `${this.name} could not be created with the new settings. The old one stays in use.`;
    return { kind: 'handler', reason, note: message, level: 'error', quietMs: 0, logAgain };
  }

  private track<R>(work: Promise<R>): Promise<R> {
    this.pending.add(work);
    return work.finally(() => this.pending.delete(work));
  }
}
