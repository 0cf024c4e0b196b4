import { isAsyncFunction } from 'node:util/types';
import { Inject } from '@nestjs/common';
import { NacosError } from '../../common/nacos.error.js';
import type { ElectionOptions } from '../../coordination/election/election.types.js';
import { inPlaceOf } from '../in-place-of.js';
import { getNacosToken } from '../nacos-token.js';
import { LEADER_ONLY_METHODS, LeaderGuard, type LeaderOnlyMethod } from './leader-guard.js';

export interface LeaderOnlyOptions extends ElectionOptions {
  /** The `name` of the `NacosModule` that keeps the lease. Default: the one with no name. */
  module?: string;
}

/**
 * Runs a method only on the leader of an election. Elsewhere the call does nothing and gives `undefined`, in a promise if the method is async. The default name is
 * the app's, so that one replica runs all such methods. It works above or below `@Cron`.
 */
export function LeaderOnly(name?: string, { module, ...options }: LeaderOnlyOptions = {}): MethodDecorator {
  return (prototype, property, descriptor: PropertyDescriptor | undefined) => {
    const isStatic = typeof prototype === 'function';
    const owner = `${isStatic ? prototype.name : prototype.constructor.name}.${String(property)}`;
    const original: unknown = descriptor?.value;
    if (isStatic || !descriptor || typeof original !== 'function') {
      throw new NacosError('INVALID_ARGUMENT', `@LeaderOnly on ${owner}: it must be a method that is not static.`);
    }
    const slot = Symbol(`${owner}, a @LeaderOnly method, which needs NacosModule`);
    const method: LeaderOnlyMethod = { owner, name, options, module, slot };
    Inject(getNacosToken(LeaderGuard, module))(prototype, slot);
    LEADER_ONLY_METHODS.add(prototype.constructor, method);

    // On a follower too, the caller of such a method must get a promise.
    const isAsync =
      isAsyncFunction(original) || Reflect.getMetadata('design:returntype', prototype, property) === Promise;

    function guarded(this: Record<symbol, LeaderGuard | undefined> | undefined, ...args: unknown[]): unknown {
      const guard = this?.[slot];
      if (!guard) throw belongsToNoApp(owner);
      const result = guard.run(method, () => Reflect.apply(original as () => unknown, this, args));
      return isAsync ? Promise.resolve(result) : result;
    }
    descriptor.value = inPlaceOf(original, guarded);
  };
}

function belongsToNoApp(owner: string): NacosError {
  const advice = 'Let Nest build the class, with NacosModule or NacosTestingModule, and call it after the constructor.';
  return new NacosError('INVALID_ARGUMENT', `${owner} is @LeaderOnly, but its object belongs to no app. ${advice}`);
}
