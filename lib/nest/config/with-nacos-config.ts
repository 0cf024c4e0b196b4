import type { DynamicModule, FactoryProvider, InjectionToken, Provider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { getNacosToken } from '../nacos-token.js';
import { NacosError } from '../../common/nacos.error.js';
import { ConfigManager } from '../../config/config.manager.js';
import { isPlainObject } from '../../config/values/scalar.js';

export interface WithNacosConfigOptions {
  /** The `name` of the `NacosModule` to read from. Default: the one with no name. */
  module?: string;
}

interface ConfigService {
  get(path: unknown, ...rest: unknown[]): unknown;
}

type Module = NonNullable<ReturnType<ModulesContainer['get']>>;

/**
 * Lets `@nestjs/config`'s `ConfigService` see the live Nacos values, over those of its own `load`.
 *
 * ```ts
 * imports: [NacosModule.forRoot(), withNacosConfig(ConfigModule.forRoot({ isGlobal: true }))]
 * ```
 */
export async function withNacosConfig(
  configModule: DynamicModule | Promise<DynamicModule>,
  { module }: WithNacosConfigOptions = {},
): Promise<DynamicModule> {
  const { providers = [], ...rest } = await configModule;
  const service = providers.find(isConfigServiceProvider);
  if (!service) throw new NacosError('INVALID_ARGUMENT', 'withNacosConfig takes the result of ConfigModule.forRoot().');
  // The original must not wait for Nacos: it is what lets `NacosModule.forRootAsync({ imports: [ConfigModule] })` go on.
  const original = { ...service, provide: Symbol('ConfigService, before it sees Nacos') };
  const manager = getNacosToken(ConfigManager, module);
  const bridged = { provide: service.provide, inject: [original.provide, manager], useFactory: bridge };
  const cycleCheck = {
    provide: Symbol('The check that Nacos does not wait for itself'),
    inject: [ModulesContainer],
    useFactory: (modules: ModulesContainer): void => {
      const nacos = [...modules.values()].find((each) => each.hasProvider(manager));
      if (nacos && injectedFrom(nacos, service.provide)?.hasProvider(original.provide)) throw cycleError();
    },
  };
  const others = providers.filter((provider) => provider !== service);
  return { ...rest, providers: [cycleCheck, ...others, original, bridged] };
}

/** The module whose provider is injected, if any provider of `consumer` asks for it. Nest searches in this order. */
function injectedFrom(consumer: Module, token: InjectionToken): Module | undefined {
  if (![...consumer.providers.values()].some(({ inject }) => inject?.includes(token))) return undefined;
  const reachable = new Set<Module>();
  const visit = (module: Module): void => {
    if (reachable.has(module)) return;
    reachable.add(module);
    for (const imported of module.imports) if (module.exports.has(imported.metatype)) visit(imported);
  };
  consumer.imports.forEach(visit);
  return [...reachable].find((module) => module.exports.has(token) && module.hasProvider(token));
}

/** Nest 11 does not notice this cycle: the start just never ends. */
function cycleError(): NacosError {
  return new NacosError(
    'INVALID_OPTIONS',
    'NacosModule.forRootAsync injects the ConfigService of withNacosConfig, which waits for Nacos: ' +
      'a circular dependency. Add imports: [ConfigModule] to forRootAsync.',
  );
}

/** By its shape, so that `@nestjs/config` need not be installed. */
function isConfigServiceProvider(provider: Provider): provider is FactoryProvider<ConfigService> {
  if (!('useFactory' in provider) || typeof provider.provide !== 'function') return false;
  return 'getOrThrow' in provider.provide.prototype;
}

/** `ConfigService.set` would be the official way in, but it copies every value, secrets too, into `process.env`. */
function bridge(service: ConfigService, manager: ConfigManager): ConfigService {
  const getOwn = service.get.bind(service);
  service.get = (path, ...rest) => {
    // `get('PORT')` means the variable, which the key `port` must not take over.
    const value = typeof path === 'string' && process.env[path] === undefined ? manager.get(path) : undefined;
    if (value === undefined) return getOwn(path, ...rest);
    return isPlainObject(value)
      ? overlay(getOwn(path), value, (name) => manager.get(name), `${path as string}.`)
      : value;
  };
  return service;
}

/** Nacos's subtree, plus those of the service's own keys that Nacos lacks. */
function overlay(own: unknown, remote: unknown, get: (key: string) => unknown, prefix: string): unknown {
  if (!isPlainObject(own) || !isPlainObject(remote)) return remote === undefined ? own : remote;
  const merged = Object.entries(own).map(([name, value]) => [
    name,
    overlay(value, get(prefix + name), get, `${prefix}${name}.`),
  ]);
  return { ...remote, ...Object.fromEntries(merged) };
}
