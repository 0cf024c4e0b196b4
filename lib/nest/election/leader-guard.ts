import type { OnApplicationBootstrap, OnModuleInit } from '@nestjs/common';
import type { LazyModuleLoader, ModulesContainer } from '@nestjs/core';
import type { ClientParts } from '../../client/client-parts.js';
import { NacosError } from '../../common/nacos.error.js';
import type { Election, ElectionOptions } from '../../coordination/election/election.types.js';
import { ClassList } from '../class-list.js';
import { onLazyLoad } from '../config/lazy-modules.js';
import { instancesOf, type Module, wrappersIn } from '../wrappers.js';

export interface LeaderOnlyMethod {
  /** Such as `Reports.send`. */
  readonly owner: string;
  readonly name: string | undefined;
  readonly options: ElectionOptions;
  readonly module: string | undefined;
  /** The property of an instance that holds its `LeaderGuard`. */
  readonly slot: symbol;
}

export const LEADER_ONLY_METHODS = new ClassList<LeaderOnlyMethod>('nacos-nest:leader-only-methods');

/** Joins the elections of the app's `@LeaderOnly` methods, and decides on each of their calls. */
export class LeaderGuard implements OnModuleInit, OnApplicationBootstrap {
  private readonly joining = new Map<LeaderOnlyMethod, Promise<Election>>();
  private readonly joined = new Map<LeaderOnlyMethod, Election>();

  constructor(
    private readonly parts: ClientParts,
    private readonly modules: ModulesContainer,
    lazyLoader: LazyModuleLoader,
  ) {
    onLazyLoad(lazyLoader, modules, () => (loaded) => this.joinAll(loaded));
  }

  onModuleInit(): void {
    this.connect(this.modules);
  }

  /** No earlier, or a replica that is still starting could lead while it runs no jobs yet. */
  onApplicationBootstrap(): Promise<void> {
    return this.parts.context.lifetime.guard(() => this.joinAll(this.modules));
  }

  /** A call that comes before the app has started joins first, and so gives a promise. */
  run(method: LeaderOnlyMethod, call: () => unknown): unknown {
    const election = this.joined.get(method);
    return election ? election.runIfLeader(call) : this.join(method).then((joined) => joined.runIfLeader(call));
  }

  /** Nest injects no properties into what `useFactory` or `useValue` gives. Gives the methods of those instances. */
  private connect(modules: ModulesContainer | ReadonlySet<Module>): LeaderOnlyMethod[] {
    return instancesOf(wrappersIn(modules)).flatMap((instance) => {
      const methods = this.methodsOf(instance.constructor);
      for (const { slot } of methods) Reflect.set(instance, slot, this);
      return methods;
    });
  }

  private async joinAll(modules: ModulesContainer | ReadonlySet<Module>): Promise<void> {
    const ofClasses = wrappersIn(modules).flatMap(({ metatype }) => this.methodsOf(metatype));
    await Promise.all([...ofClasses, ...this.connect(modules)].map((method) => this.join(method)));
  }

  private methodsOf(type: unknown): LeaderOnlyMethod[] {
    return LEADER_ONLY_METHODS.of(type).filter(({ module }) => module === this.parts.name);
  }

  private join(method: LeaderOnlyMethod): Promise<Election> {
    const joining = this.joining.get(method) ?? this.joinOnce(method);
    this.joining.set(method, joining);
    // A lazy module can be loaded again after a failure.
    joining.catch(() => this.joining.delete(method));
    return joining;
  }

  private async joinOnce(method: LeaderOnlyMethod): Promise<Election> {
    const { owner, name = this.parts.settings.appName, options } = method;
    try {
      if (name === undefined) throw new NacosError('INVALID_OPTIONS', 'Give it a name, or set the option appName.');
      const election = await this.parts.elections.join(name, options);
      this.joined.set(method, election);
      return election;
    } catch (error) {
      throw error instanceof NacosError
        ? new NacosError(error.code, `@LeaderOnly on ${owner}: ${error.message}`)
        : error;
    }
  }
}
