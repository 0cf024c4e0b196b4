import { isAsyncFunction } from 'node:util/types';
import type { ClientParts } from '../../client/client-parts.js';
import { getOrCreate } from '../../common/get-or-create.js';
import { NacosError } from '../../common/nacos.error.js';
import type { Election } from '../../coordination/election/election.types.js';
import type { ElectionOptions } from '../../coordination/election/leader-election.js';
import { addMember, standInFor } from '../members.js';
import type { ModuleChoice } from '../nacos-token.js';

export interface LeaderOnlyOptions extends ElectionOptions, ModuleChoice {}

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
    const elections = new WeakMap<ClientParts, Election | Promise<Election>>();
    /** Joins once in each app. */
    const join = (parts: ClientParts): Election | Promise<Election> =>
      getOrCreate(elections, parts, () => {
        const joining = joinElection(parts, owner, options, name);
        // A lazy module can be loaded again after a failure.
        joining.then((election) => elections.set(parts, election)).catch(() => elections.delete(parts));
        return joining;
      });
    const partsKey = Symbol(owner);
    addMember(prototype.constructor, {
      module,
      attach: (instance, client) =>
        Object.defineProperty(instance, partsKey, { value: client?.parts, configurable: true }),
      start: async ({ parts }) => join(parts),
    });

    // On a follower too, the caller of such a method must get a promise.
    const isAsync =
      isAsyncFunction(original) || Reflect.getMetadata('design:returntype', prototype, property) === Promise;

    function guarded(this: Record<symbol, ClientParts | undefined> | undefined, ...args: unknown[]): unknown {
      if (!this || !(partsKey in this)) throw belongsToNoApp(owner);
      const parts = this[partsKey];
      const call = (): unknown => Reflect.apply(original as () => unknown, this, args);
      // A test that mocks Nacos has no other replica.
      const result = parts ? runIfLeader(join(parts), call) : call();
      return isAsync ? Promise.resolve(result) : result;
    }
    descriptor.value = standInFor(original, guarded);
  };
}

/** A call that comes before the app has started joins first, and so gives a promise. */
function runIfLeader(election: Election | Promise<Election>, call: () => unknown): unknown {
  return 'then' in election ? election.then((joined) => joined.runIfLeader(call)) : election.runIfLeader(call);
}

async function joinElection(
  { elections, settings }: ClientParts,
  owner: string,
  options: ElectionOptions,
  name = settings.electionName,
): Promise<Election> {
  try {
    if (name === undefined) throw new NacosError('INVALID_OPTIONS', 'Give it a name, or set the option appName.');
    return await elections.join(name, options);
  } catch (error) {
    if (!(error instanceof NacosError)) throw error;
    throw new NacosError(error.code, `@LeaderOnly on ${owner}: ${error.message}`);
  }
}

function belongsToNoApp(owner: string): NacosError {
  const advice = 'Let Nest build the class, with NacosModule or NacosTestingModule, and call it after the constructor.';
  return new NacosError('INVALID_ARGUMENT', `${owner} is @LeaderOnly, but its object belongs to no app. ${advice}`);
}
