import { type FactoryProvider, Module as NestModule, type OnModuleInit, type Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { type Module, type Wrapper, wrappersIn } from '../../wrappers.js';
import type { NacosClient } from '../../../client/nacos-client.js';
import { quote } from '../../../common/log.js';
import { NacosError } from '../../../common/nacos.error.js';
import { deferred } from '../../../common/waiting.js';
import { ConfigManager } from '../../../config/config.manager.js';
import type { BindingSpec } from '../../../config/values/binding.js';
import { ClientLifecycle } from '../../client-lifecycle.js';
import { standInFor } from '../../members.js';
import { getNacosToken, type ModuleChoice } from '../../nacos-token.js';
import {
  findModules,
  listDependencies,
  listInjected,
  onModuleAdded,
  replaceFactory,
  unsupportedNest,
} from './container.js';
import { type ConfigService, findOriginal, MergedConfig } from './merged-config.js';

type Factory = Pick<FactoryProvider, 'provide' | 'useFactory'>;

/** A module that `withNacosConfig` has wrapped provides its options under this token. */
export const BRIDGE_OPTIONS = Symbol('The options of withNacosConfig');

/** By its shape, so that `@nestjs/config` need not be installed. */
export function isServiceToken(token: unknown): boolean {
  return typeof token === 'function' && token.prototype !== undefined && 'getOrThrow' in token.prototype;
}

/** Whether it provides `ConfigService` or a namespace. */
export function isBridged({ provide, useFactory }: Factory): boolean {
  return isServiceToken(provide) || parseNamespace(useFactory) !== undefined;
}

/** The name that was given to `registerAs`, if that made the factory. */
function parseNamespace(factory: unknown): string | undefined {
  const { KEY } = Object(factory) as { KEY?: unknown };
  return typeof KEY === 'string' ? /^CONFIGURATION\((.+)\)$/.exec(KEY)?.[1] : undefined;
}

/** Ties providers of `ConfigModule` to one `NacosModule`. */
export class ConfigBridge {
  /** What Nacos's own options need. It cannot wait for Nacos. */
  readonly neededByOptions: ReadonlyMap<Wrapper, Wrapper[]>;
  readonly merged = new MergedConfig();
  /** The calls of the `registerAs` factories. They inject nothing, so they cannot wait for Nacos. */
  private readonly factoryCalls: Promise<unknown>[] = [];
  private readonly connected = deferred();
  /** The classes that may be built before Nacos has loaded, although its options do not need them. */
  private readonly earlyClasses: string[] = [];
  private service?: ConfigService;

  constructor(modules: ModulesContainer, name: string | undefined) {
    const options = wrappersIn(modules).find(({ token }) => token === getNacosToken(ClientLifecycle, name));
    this.neededByOptions = options ? listDependencies(options) : new Map();
  }

  /** The config that the options need cannot wait for Nacos. So each other factory that uses it, even through classes, must. */
  holdBackFactories(wrappers: readonly Wrapper[], configModule: Type): void {
    const isConfig = ({ host, token }: Wrapper): boolean => host!.metatype === configModule || isServiceToken(token);
    const [options, ...needed] = this.neededByOptions.keys();
    const early = new Set(needed.filter(isConfig));
    if (early.size === 0) return;
    const others = wrappers.filter((wrapper) => wrapper !== options && !isConfig(wrapper));
    const rest = new Map(others.map((wrapper) => [wrapper, listInjected(wrapper)]));
    for (const source of early) {
      for (const [wrapper, injected] of rest) {
        if (!injected.includes(source)) continue;
        rest.delete(wrapper);
        if (this.neededByOptions.has(wrapper)) early.add(wrapper);
        else if (wrapper.inject) {
          const factory = wrapper.metatype as Factory['useFactory'];
          const wait = (...given: unknown[]): unknown => this.connected.promise.then(() => factory(...given));
          replaceFactory(wrapper, standInFor(factory, wait));
        } else {
          early.add(wrapper);
          this.earlyClasses.push(wrapper.metatype!.name);
        }
      }
    }
  }

  /** Under a mock there is no client, and the values stay the local ones. */
  connect(client: NacosClient | undefined): void {
    const keys = client ? this.merged.connect(ConfigManager.liveValuesOf(client.config)!) : [];
    if (keys.length > 0) {
      const fault = `Nacos changes ${keys.map(quote).join(', ')}, which the app read before Nacos had loaded.`;
      const advice = `Let ${this.earlyClasses.join(', ')} read config in onModuleInit, and not in the constructor.`;
      if (this.earlyClasses.length > 0) throw new NacosError('INVALID_OPTIONS', `${fault} ${advice}`);
      client!.parts.context.log.warn(`${fault} Nacos's own options, and what they inject, keep the local value.`);
    }
    this.connected.resolve();
  }

  /** Runs a provider of `ConfigModule`, and gives the object that follows Nacos once that is connected. */
  async adopt({ provide, useFactory }: Factory, injected: unknown[]): Promise<unknown> {
    // `forRoot()` puts its options on the service that it injects, so that must be the original.
    const call = Promise.resolve<unknown>(useFactory(...injected.map(findOriginal)));
    const namespace = parseNamespace(useFactory);
    if (namespace !== undefined) {
      const added = call.then((local) => this.merged.addNamespace(namespace, local));
      this.factoryCalls.push(added);
      return added;
    }
    const made = await call;
    // A test may have put a mock in its place.
    if (!(made instanceof (provide as Type))) return made;
    return (this.service ??= this.merged.extend(made as ConfigService));
  }

  async listBindings(): Promise<BindingSpec[]> {
    await Promise.allSettled(this.factoryCalls);
    return this.merged.listBindings();
  }

  async waitForNacos({ useFactory }: Factory, adopted: unknown): Promise<unknown> {
    await this.connected.promise;
    const namespace = parseNamespace(useFactory);
    // A namespace that is one value cannot be updated in place, so it is read again.
    return namespace === undefined ? adopted : this.merged.get(namespace, () => adopted);
  }
}

/** The bridges of one app. Each `ConfigModule` that was not wrapped uses that of the first which was. */
export class ConfigBridges implements OnModuleInit {
  private readonly byName = new Map<string | undefined, ConfigBridge>();
  /** The providers that were taken over, until Nest calls their new factory. */
  private readonly notBuilt = new Set<Wrapper>();
  private readonly atStart: readonly Wrapper[];

  constructor(private readonly modules: ModulesContainer) {
    const { host, instance } = wrappersIn(modules).find(({ token }) => token === BRIDGE_OPTIONS)!;
    const bridge = this.get((instance as ModuleChoice).module);
    for (const module of modules.values()) if (module.metatype === host!.metatype) this.takeOver(module, bridge);
    this.takeOverSharedService(host!, bridge);
    bridge.holdBackFactories(wrappersIn(modules), host!.metatype);
    this.atStart = [...this.notBuilt];
    onModuleAdded(modules, host!.metatype, (module) => this.takeOver(module, bridge));
  }

  /** If Nest has used an old factory, some provider has the local values where it should have Nacos's. */
  onModuleInit(): void {
    if (this.atStart.some((wrapper) => this.notBuilt.has(wrapper))) throw unsupportedNest();
  }

  get(name: string | undefined): ConfigBridge {
    if (!this.byName.has(name)) this.byName.set(name, new ConfigBridge(this.modules, name));
    return this.byName.get(name)!;
  }

  private takeOver(module: Module, bridge: ConfigBridge): void {
    if (module.hasProvider(BRIDGE_OPTIONS)) return;
    for (const wrapper of wrappersIn(this.modules, [module])) {
      const original = { provide: wrapper.token, useFactory: wrapper.metatype } as Factory;
      if (!wrapper.inject || !isBridged(original)) continue;
      if (wrapper.instance) this.notBuilt.add(wrapper);
      else this.replace(wrapper, original, bridge);
    }
  }

  /** A bare `ConfigModule` may give the shared service under an alias, and Nest then injects it with no factory between. */
  private takeOverSharedService(configModule: Module, bridge: ConfigBridge): void {
    const exported = [...configModule.imports].filter(({ metatype }) => configModule.exports.has(metatype));
    for (const wrapper of wrappersIn(this.modules, exported)) {
      const type = wrapper.metatype as Type;
      if (!isServiceToken(type)) continue;
      this.replace(wrapper, { provide: type, useFactory: (...injected: unknown[]) => new type(...injected) }, bridge);
    }
  }

  private replace(wrapper: Wrapper, original: Factory, bridge: ConfigBridge): void {
    const build = async (injected: unknown[]): Promise<unknown> => {
      this.notBuilt.delete(wrapper);
      const adopted = await bridge.adopt(original, injected);
      return bridge.neededByOptions.has(wrapper) ? adopted : bridge.waitForNacos(original, adopted);
    };
    let result: Promise<unknown> | undefined;
    replaceFactory(wrapper, (...injected: unknown[]) => (result ??= build(injected)));
    this.notBuilt.add(wrapper);
  }
}

/** Those of the `registerAs` namespaces, once their factories have ended. */
export async function findNamespaceBindings(
  modules: ModulesContainer,
  name: string | undefined,
): Promise<BindingSpec[]> {
  const bridges: unknown = wrappersIn(modules).find(({ token }) => token === ConfigBridges)?.instance;
  return bridges instanceof ConfigBridges ? bridges.get(name).listBindings() : [];
}

/** Every wrapped module imports it, and Nest builds it once for each app. */
@NestModule({
  providers: [
    {
      provide: ConfigBridges,
      useFactory(this: unknown): ConfigBridges {
        return new ConfigBridges(findModules(this));
      },
    },
  ],
  exports: [ConfigBridges],
})
export class NacosConfigBridgeModule {}
