import type { FactoryProvider, Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { NacosError } from '../../../common/nacos.error.js';
import { deferred, withTimeout } from '../../../common/waiting.js';
import { ConfigManager } from '../../../config/config.manager.js';
import { ClientLifecycle } from '../../client-lifecycle.js';
import { getNacosToken } from '../../nacos-token.js';
import { type Module, type Wrapper, wrappersIn } from '../../wrappers.js';
import { onModuleAdded } from '../lazy-modules.js';
import { MergedConfig } from './merged-config.js';
import { type ConfigService, withMergedConfig } from './nacos-config-service.js';

/** A module that `withNacosConfig` has wrapped has this provider. */
export const BRIDGE = Symbol('The bridge from Nacos to ConfigModule');

const CYCLE_CHECK_MS = 20;

type Factory = Pick<FactoryProvider, 'provide' | 'useFactory'>;

/** By its shape, so that `@nestjs/config` need not be installed. */
export function isServiceToken(token: unknown): boolean {
  return typeof token === 'function' && token.prototype !== undefined && 'getOrThrow' in token.prototype;
}

/** The name that was given to `registerAs`, if that made the factory. */
export function namespaceOf(factory: unknown): string | undefined {
  const { KEY } = Object(factory) as { KEY?: unknown };
  return typeof KEY === 'string' ? /^CONFIGURATION\((.+)\)$/.exec(KEY)?.[1] : undefined;
}

const bridgesByApp = new WeakMap<ModulesContainer, Map<string | undefined, ConfigBridge>>();

/** Ties the providers of every `ConfigModule` of one app to one `NacosModule`. */
export class ConfigBridge {
  private readonly merged = new MergedConfig();
  private readonly connected = deferred();
  private isConnected = false;
  private service?: ConfigService;

  private constructor(
    private readonly modules: ModulesContainer,
    private readonly name: string | undefined,
  ) {}

  /**
   * `forFeature()`, `asProvider()` and a bare `ConfigModule` make modules that `withNacosConfig` never sees, so their
   * providers are changed in Nest's container. That must happen before anything is injected. Only a factory with no
   * dependencies runs so early, and its one way to the container is `this`, which Nest sets to its wrapper.
   */
  static install(caller: Wrapper | undefined, name: string | undefined): ConfigBridge {
    const { container } = Object(caller?.host) as { container?: { getModules(): ModulesContainer } };
    if (!container) throw new NacosError('NOT_SUPPORTED', 'withNacosConfig does not work with this version of Nest.');
    const modules = container.getModules();
    const bridges = bridgesByApp.get(modules) ?? new Map<string | undefined, ConfigBridge>();
    const bridge = bridges.get(name) ?? new ConfigBridge(modules, name);
    if (bridges.size === 0) bridge.takeOverAll(caller!.host!.metatype);
    bridgesByApp.set(modules, bridges.set(name, bridge));
    return bridge;
  }

  connect(manager: ConfigManager): void {
    if (this.isConnected) return;
    const live = ConfigManager.liveValuesOf(manager);
    if (live) this.merged.connect(live);
    this.isConnected = true;
    this.connected.resolve();
  }

  /** Takes what a provider of `ConfigModule` has made, and gives the object that follows Nacos once that is connected. */
  adopt({ provide, useFactory }: Factory, made: unknown): unknown {
    const namespace = namespaceOf(useFactory);
    if (namespace !== undefined) return this.merged.addNamespace(namespace, made);
    // A test may have put a mock in its place.
    if (!(made instanceof (provide as Type))) return made;
    return (this.service ??= withMergedConfig(made as ConfigService, this.merged));
  }

  /** A namespace that is one value, not an object, cannot be updated in place. */
  currentOf({ useFactory }: Factory, adopted: unknown): unknown {
    const namespace = namespaceOf(useFactory);
    return namespace === undefined || Object(adopted) === adopted ? adopted : this.merged.get(namespace, () => adopted);
  }

  /** If Nacos's own options need the provider, it does not wait, and gives the names of the providers in between. */
  async waitForNacos(provider: Wrapper): Promise<string[] | undefined> {
    const token = getNacosToken(ClientLifecycle, this.name);
    const options = wrappersIn(this.modules).find((wrapper) => wrapper.token === token);
    const optionsSettled = Promise.resolve(options?.settlementSignal?.asPromise()).then(() => true);
    // Nest finds dependencies step by step, so one check is not enough.
    for (let isSettled = this.isConnected || !options; !isSettled;) {
      const path = findPath(options!, provider, new Set());
      if (path) return path.map(({ name }) => (typeof name === 'symbol' ? name.description : name) as string);
      isSettled = await withTimeout(optionsSettled, CYCLE_CHECK_MS, () => false);
    }
    await this.connected.promise;
    return undefined;
  }

  /** Makes the modules of this class that `withNacosConfig` has not wrapped wait for Nacos, and follow it. */
  takeOverAll(configModule: Module['metatype']): void {
    const takeOverModule = (module: Module): void => {
      if (!module.hasProvider(BRIDGE)) for (const wrapper of module.providers.values()) this.takeOver(wrapper);
    };
    for (const module of this.modules.values()) if (module.metatype === configModule) takeOverModule(module);
    // A lazily loaded module is empty when it is added. Our factory is then its first, and runs before the others.
    onModuleAdded(this.modules, (module) => {
      if (module.metatype !== configModule) return;
      module.addProvider({ provide: Symbol('withNacosConfig'), useFactory: () => takeOverModule(module) });
    });
  }

  private takeOver(wrapper: Wrapper): void {
    const factory = { provide: wrapper.token, useFactory: wrapper.metatype as FactoryProvider['useFactory'] };
    const isNamespace = namespaceOf(factory.useFactory) !== undefined;
    if (!wrapper.inject || !(isNamespace || isServiceToken(wrapper.token))) return;
    let result: Promise<unknown> | undefined;
    const build = async (injected: unknown[]): Promise<unknown> => {
      const adopted = this.adopt(factory, await factory.useFactory(...injected));
      await this.waitForNacos(wrapper);
      return this.currentOf(factory, adopted);
    };
    wrapper.metatype = (...injected: unknown[]) => (result ??= build(injected));
    // A namespace has no dependencies either, so Nest may have called it already. This makes Nest forget that call.
    if (isNamespace) wrapper.instance = undefined;
  }
}

/** The chain of injections from one provider to another, as far as Nest has looked them up. */
function findPath(from: Wrapper, to: Wrapper, visited: Set<Wrapper>): Wrapper[] | undefined {
  const properties = (from.getPropertiesMetadata() ?? []).map(({ wrapper }) => wrapper);
  for (const next of [...(from.getCtorMetadata() ?? []), ...properties]) {
    if (!next || visited.has(next)) continue;
    visited.add(next);
    const rest = next === to ? [] : findPath(next, to, visited);
    if (rest) return [next, ...rest];
  }
  return undefined;
}
