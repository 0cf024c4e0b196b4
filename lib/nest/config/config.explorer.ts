import type { OnApplicationBootstrap, OnModuleInit } from '@nestjs/common';
import type { LazyModuleLoader, ModulesContainer } from '@nestjs/core';
import type { NacosClient } from '../../client/nacos-client.js';
import { quote } from '../../common/log.js';
import { withTimeout } from '../../common/waiting.js';
import { ConfigManager } from '../../config/config.manager.js';
import { ChangeHandler } from '../../config/layers/change-handler.js';
import type { LiveValues } from '../../config/layers/live-values.js';
import { SLOW_CALL_MS } from '../../config/layers/user-code.js';
import type { BindingSpec } from '../../config/values/binding.js';
import type { ConfigValues } from '../../config/values/config-values.js';
import { getNacosToken } from '../nacos-token.js';
import { instancesOf, type Module, type Wrapper, wrappersIn } from '../wrappers.js';
import { BOUND_MEMBERS, HANDLER_MEMBERS } from './class-metadata.js';
import { onLazyLoad } from './lazy-modules.js';
import { bindProperty } from './nacos-value.decorator.js';

/** The keys that the app's classes bind, request-scoped ones too, known before any of them is built. */
export function findBindings(modules: ModulesContainer | ReadonlySet<Module>, name: string | undefined): BindingSpec[] {
  return wrappersIn(modules)
    .flatMap(({ metatype }) => BOUND_MEMBERS.of(metatype))
    .filter(({ module }) => module === name)
    .map(({ spec }) => spec);
}

/** Connects the decorated members of the app's instances to one `NacosModule`. */
export class ConfigExplorer implements OnModuleInit, OnApplicationBootstrap {
  private readonly live: LiveValues;
  private readonly name: string | undefined;
  /** The modules whose handlers have yet to start, with the values that their constructors saw. */
  private readonly waiting = new Map<Module, ConfigValues>();
  private readonly known = new WeakSet<Module>();
  /** One object can be provided under several tokens. */
  private readonly connected = new WeakSet<object>();
  private isBootstrapped = false;

  constructor(
    private readonly client: NacosClient,
    private readonly modules: ModulesContainer,
    lazyLoader: LazyModuleLoader,
  ) {
    this.live = ConfigManager.liveValuesOf(client.config)!;
    this.name = client.parts.name;
    this.add(modules.values(), this.live.values);
    onLazyLoad(lazyLoader, modules, () => {
      const { values } = this.live;
      return (loaded) => this.connectLazy(loaded, values);
    });
  }

  onModuleInit(): void {
    this.bindProperties(new Set(this.waiting.keys()));
  }

  onApplicationBootstrap(): Promise<void> {
    this.isBootstrapped = true;
    return this.startHandlers();
  }

  private add(modules: Iterable<Module>, values: ConfigValues): void {
    for (const module of modules) {
      if (!this.known.has(module)) this.waiting.set(module, values);
      this.known.add(module);
    }
  }

  private async connectLazy(loaded: ReadonlySet<Module>, values: ConfigValues): Promise<void> {
    const added = new Set([...loaded].filter((module) => !this.known.has(module)));
    for (const spec of findBindings(added, this.name)) this.live.bind(spec);
    this.bindProperties(added);
    this.add(added, values);
    if (this.isBootstrapped) await this.startHandlers();
  }

  /** Nest injects no properties into what `useFactory` or `useValue` gives. */
  private bindProperties(modules: ReadonlySet<Module>): void {
    for (const instance of instancesOf(wrappersIn(modules))) {
      for (const member of BOUND_MEMBERS.of(instance.constructor)) {
        const isUnset = member.property !== undefined && Reflect.get(instance, member.property) === undefined;
        if (isUnset && member.module === this.name) bindProperty(instance, member, this.live);
      }
    }
  }

  private async startHandlers(): Promise<void> {
    const waiting = [...this.waiting];
    this.waiting.clear();
    const firstCalls = waiting.flatMap(([module, values]) => {
      const wrappers = wrappersIn([module]);
      for (const wrapper of wrappers) this.warnOfUncalledHandlers(wrapper);
      return instancesOf(wrappers).flatMap((instance) => this.startHandlersOf(instance, values));
    });
    if (firstCalls.length > 0) await withTimeout<unknown>(Promise.all(firstCalls), SLOW_CALL_MS, () => undefined);
  }

  /** Gives the first calls of the `immediate` handlers. */
  private startHandlersOf(instance: object, values: ConfigValues): Promise<void>[] {
    if (this.connected.has(instance)) return [];
    this.connected.add(instance);
    return HANDLER_MEMBERS.of(instance.constructor).flatMap(({ module, method, prefix, immediate }) => {
      if (module !== this.name) return [];
      const name = `${instance.constructor.name}.${String(method)}`;
      const call = (changes: unknown): unknown => Reflect.apply(Reflect.get(instance, method), instance, [changes]);
      const { problems } = this.client.parts.context;
      const firstCall = new ChangeHandler({ name, prefix, immediate, call }, this.live, problems, values).start();
      return immediate ? [firstCall] : [];
    });
  }

  private warnOfUncalledHandlers(wrapper: Wrapper): void {
    const { log } = this.client.parts.context;
    for (const { module, method } of HANDLER_MEMBERS.of(wrapper.metatype)) {
      const never = `@OnConfigChange on ${wrapper.metatype?.name}.${String(method)} is never called`;
      if (![...this.modules.values()].some((each) => each.hasProvider(getNacosToken(ConfigManager, module)))) {
        log.warn(`${never}: no NacosModule has ${module === undefined ? 'no name' : `the name ${quote(module)}`}.`);
      } else if (module === this.name && !wrapper.isDependencyTreeStatic()) {
        log.warn(`${never}: the class is request-scoped, or depends on one that is.`);
      }
    }
  }
}
