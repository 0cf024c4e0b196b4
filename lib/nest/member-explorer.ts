import type { OnApplicationBootstrap, OnModuleInit } from '@nestjs/common';
import type { LazyModuleLoader, ModulesContainer } from '@nestjs/core';
import { NacosClient } from '../client/nacos-client.js';
import { quote } from '../common/log.js';
import { withTimeout } from '../common/waiting.js';
import { ConfigManager } from '../config/config.manager.js';
import { ChangeHandler } from '../config/layers/change-handler.js';
import type { LiveValues } from '../config/layers/live-values.js';
import { SLOW_CALL_MS } from '../config/layers/user-code.js';
import type { BindingSpec } from '../config/values/binding.js';
import type { ConfigValues } from '../config/values/config-values.js';
import { onLazyLoad } from './lazy-modules.js';
import { attachMembers, listMembers, type Member } from './members.js';
import { getNacosToken } from './nacos-token.js';
import { listInstances, type Wrapper, wrappersIn } from './wrappers.js';

/** Providers that were built together. */
interface ProviderBatch {
  readonly wrappers: readonly Wrapper[];
  /** What their constructors saw, so that their handlers miss no edit. */
  readonly values: ConfigValues;
}

/** The keys that classes bind, request-scoped ones too, known before any of them is built. */
export function findBindings(wrappers: readonly Wrapper[], name: string | undefined): BindingSpec[] {
  return wrappers
    .flatMap(({ metatype }) => listMembers(metatype))
    .flatMap(({ module, binding }) => (binding && module === name ? [binding] : []));
}

/** Starts the decorated members of an app that use one `NacosModule`. */
export class MemberExplorer implements OnModuleInit, OnApplicationBootstrap {
  private readonly live: LiveValues;
  private readonly name: string | undefined;
  private readonly waiting: ProviderBatch[];
  /** Marks an object whose handlers run. A set would not do: under each of its tokens it may be another Proxy. */
  private readonly started = Symbol('started');
  private areMembersStarted = false;
  private areHandlersStarted = false;

  constructor(
    private readonly client: NacosClient,
    private readonly modules: ModulesContainer,
    lazyLoader: LazyModuleLoader,
  ) {
    this.live = ConfigManager.liveValuesOf(client.config)!;
    this.name = client.parts.name;
    this.waiting = [{ wrappers: wrappersIn(modules), values: this.live.values }];
    const seesLazyLoads = onLazyLoad(lazyLoader, modules, () => {
      const { values, startReads } = this.live;
      return {
        around: (load) => startReads.recordLazyLoad(load),
        after: (added) => this.addLazy({ wrappers: wrappersIn(modules, added), values }),
      };
    });
    if (seesLazyLoads) return;
    client.parts.context.log.error(
      'On this release of Nest, @OnConfigChange is never called in a lazily loaded module. Upgrade nacos-nest.',
    );
  }

  onModuleInit(): void {
    for (const batch of this.waiting) this.attach(batch);
    this.client.parts.layers.endBuild();
  }

  /**
   * No earlier, or a replica that is still starting could lead while it runs no jobs yet. No later, or the timers of our
   * jobs would keep a process alive whose start has failed here.
   */
  async onApplicationBootstrap(): Promise<void> {
    const { lifetime } = this.client.parts.context;
    this.areMembersStarted = true;
    await lifetime.guard(() => Promise.all(this.waiting.map((batch) => this.startMembers(batch))));
  }

  async startAllHandlers(): Promise<void> {
    this.areHandlersStarted = true;
    await Promise.all(this.waiting.splice(0).map((batch) => this.startHandlers(batch)));
  }

  private async addLazy(batch: ProviderBatch): Promise<void> {
    for (const spec of findBindings(batch.wrappers, this.name)) this.live.bind(spec);
    this.attach(batch);
    if (this.areMembersStarted) await this.startMembers(batch);
    if (this.areHandlersStarted) await this.startHandlers(batch);
    else this.waiting.push(batch);
  }

  /** Nest injects no properties into what `useFactory` or `useValue` gives. */
  private attach({ wrappers }: ProviderBatch): void {
    for (const instance of listInstances(wrappers)) {
      attachMembers(instance, this.name, this.client);
      for (const { prefix } of this.listHandlers(instance)) this.live.startReads.declare(prefix, { runsCode: true });
    }
  }

  private async startMembers({ wrappers }: ProviderBatch): Promise<void> {
    const instances = listInstances(wrappers);
    const types = new Set([...wrappers.map(({ metatype }) => metatype), ...instances.map((each) => each.constructor)]);
    const members = [...types].flatMap(listMembers).filter(({ module }) => module === this.name);
    await Promise.all(members.flatMap(({ start }) => start?.(this.client) ?? []));
  }

  private async startHandlers({ wrappers, values }: ProviderBatch): Promise<void> {
    for (const wrapper of wrappers) this.warnOfUncalledHandlers(wrapper);
    const firstCalls = listInstances(wrappers).flatMap((instance) => this.startOwnHandlers(instance, values));
    if (firstCalls.length > 0) await withTimeout<unknown>(Promise.all(firstCalls), SLOW_CALL_MS, () => undefined);
  }

  /** Gives the first calls of the `immediate` handlers. */
  private startOwnHandlers(instance: object, values: ConfigValues): Promise<void>[] {
    const handlers = this.listHandlers(instance);
    if (handlers.length === 0 || this.started in instance) return [];
    Reflect.defineProperty(instance, this.started, {});
    return handlers.flatMap(({ method, prefix, immediate }) => {
      const name = `${instance.constructor.name}.${String(method)}`;
      const call = (changes: unknown): unknown => Reflect.apply(Reflect.get(instance, method), instance, [changes]);
      const { context } = this.client.parts;
      const firstCall = new ChangeHandler({ name, prefix, immediate, call }, this.live, context, values).start();
      return immediate ? [firstCall] : [];
    });
  }

  private listHandlers(instance: object): NonNullable<Member['handler']>[] {
    const members = listMembers(instance.constructor);
    return members.flatMap(({ module, handler }) => (handler && module === this.name ? [handler] : []));
  }

  private warnOfUncalledHandlers(wrapper: Wrapper): void {
    const { log } = this.client.parts.context;
    for (const { module, handler } of listMembers(wrapper.metatype)) {
      if (!handler) continue;
      const never = `@OnConfigChange on ${wrapper.metatype?.name}.${String(handler.method)} is never called`;
      if (![...this.modules.values()].some((each) => each.hasProvider(getNacosToken(NacosClient, module)))) {
        log.warn(`${never}: no NacosModule has ${module === undefined ? 'no name' : `the name ${quote(module)}`}.`);
      } else if (module === this.name && !wrapper.isDependencyTreeStatic()) {
        log.warn(`${never}: the class is request-scoped, or depends on one that is.`);
      }
    }
  }
}
