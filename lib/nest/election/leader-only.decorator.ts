import { isAsyncFunction } from 'node:util/types';
import type { ClientParts } from '../../client/client-parts.js';
import { NacosError } from '../../common/nacos.error.js';
import type { Election, ElectionOptions } from '../../coordination/election/election.types.js';
import { addMember, standInFor } from '../members.js';

export interface LeaderOnlyOptions extends ElectionOptions {
  /** The `name` of the `NacosModule` that keeps the lease. Default: the one with no name. */
  module?: string;
}

/**
 * Runs a method only on the leader of an election. Elsewhere the call does nothing and gives `undefined`, in a promise if
 * the method is async. The default name is the app's, so that one replica runs all such methods. It works above or below
 * `@Cron`.
 */
export function LeaderOnly(name?: string, { module, ...options }: LeaderOnlyOptions = {}): MethodDecorator {
  return (prototype, property, descriptor: PropertyDescriptor | undefined) => {
    const isStatic = typeof prototype === 'function';
    const owner = `${isStatic ? prototype.name : prototype.constructor.name}.${String(property)}`;
    const original: unknown = descriptor?.value;
    if (isStatic || !descriptor || typeof original !== 'function') {
      throw new NacosError('INVALID_ARGUMENT', `@LeaderOnly on ${owner}: it must be a method that is not static.`);
    }
    const guard = new LeaderGuard(owner, name, options);
    const partsKey = Symbol(owner);
    addMember(prototype.constructor, {
      module,
      attach: (instance, client) =>
        Object.defineProperty(instance, partsKey, { value: client?.parts, configurable: true }),
      start: async ({ parts }) => guard.join(parts),
    });

    // On a follower too, the caller of such a method must get a promise.
    const isAsync =
      isAsyncFunction(original) || Reflect.getMetadata('design:returntype', prototype, property) === Promise;

    function guarded(this: Record<symbol, ClientParts | undefined> | undefined, ...args: unknown[]): unknown {
      if (!this || !(partsKey in this)) throw belongsToNoApp(owner);
      const parts = this[partsKey];
      const call = (): unknown => Reflect.apply(original as () => unknown, this, args);
      // A test that mocks Nacos has no other replica.
      const result = parts ? guard.run(parts, call) : call();
      return isAsync ? Promise.resolve(result) : result;
    }
    descriptor.value = standInFor(original, guarded);
  };
}

/** Joins the election of one method, once in each app, and decides on each of its calls. */
class LeaderGuard {
  private readonly elections = new WeakMap<ClientParts, Election | Promise<Election>>();

  constructor(
    /** Such as `Reports.send`. */
    private readonly owner: string,
    private readonly name: string | undefined,
    private readonly options: ElectionOptions,
  ) {}

  /** A call that comes before the app has started joins first, and so gives a promise. */
  run(parts: ClientParts, call: () => unknown): unknown {
    const election = this.join(parts);
    return 'then' in election ? election.then((joined) => joined.runIfLeader(call)) : election.runIfLeader(call);
  }

  join(parts: ClientParts): Election | Promise<Election> {
    if (!this.elections.has(parts)) {
      const joining = this.joinOnce(parts);
      this.elections.set(parts, joining);
      joining.then(
        (election) => this.elections.set(parts, election),
        // A lazy module can be loaded again after a failure.
        () => this.elections.delete(parts),
      );
    }
    return this.elections.get(parts)!;
  }

  private async joinOnce({ elections, settings }: ClientParts): Promise<Election> {
    const name = this.name ?? settings.electionName;
    try {
      if (name === undefined) throw new NacosError('INVALID_OPTIONS', 'Give it a name, or set the option appName.');
      return await elections.join(name, this.options);
    } catch (error) {
      if (!(error instanceof NacosError)) throw error;
      throw new NacosError(error.code, `@LeaderOnly on ${this.owner}: ${error.message}`);
    }
  }
}

function belongsToNoApp(owner: string): NacosError {
  const advice = 'Let Nest build the class, with NacosModule or NacosTestingModule, and call it after the constructor.';
  return new NacosError('INVALID_ARGUMENT', `${owner} is @LeaderOnly, but its object belongs to no app. ${advice}`);
}
