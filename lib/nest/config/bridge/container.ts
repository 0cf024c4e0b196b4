import type { FactoryProvider, InjectionToken } from '@nestjs/common';
import { PARAMTYPES_METADATA, PROPERTY_DEPS_METADATA, SELF_DECLARED_DEPS_METADATA } from '@nestjs/common/constants.js';
import type { ModulesContainer } from '@nestjs/core';
import { NacosError } from '../../../common/nacos.error.js';
import type { Module, Wrapper } from '../../wrappers.js';

// All that the bridge needs of Nest's insides. `forFeature()`, `asProvider()` and a bare `ConfigModule` make modules
// that `withNacosConfig` never sees, and Nest has no public way to make their providers wait.

interface Container {
  getModules?(): ModulesContainer;
}

export function unsupportedNest(): NacosError {
  return new NacosError(
    'NOT_SUPPORTED',
    'withNacosConfig does not work with this release of Nest. Upgrade nacos-nest.',
  );
}

/**
 * From the `this` of a factory with no dependencies. One that injects `ModulesContainer` or `ModuleRef` is too late: Nest
 * has by then given the namespaces to other providers.
 */
export function findModules(factoryThis: unknown): ModulesContainer {
  const { container } = Object((factoryThis as Wrapper | undefined)?.host) as { container?: Container };
  const modules = container?.getModules?.();
  if (!modules) throw unsupportedNest();
  return modules;
}

/** Nest has looked the provider up already, so adding another under its token would have no effect. */
export function replaceFactory(wrapper: Wrapper, useFactory: FactoryProvider['useFactory']): void {
  // This turns a class into a factory.
  wrapper.inject ??= listInjectedTokens(wrapper);
  wrapper.metatype = useFactory;
  // With no dependencies, the old factory may be running already. This makes Nest forget that call.
  if (wrapper.inject?.length === 0) wrapper.instance = undefined;
}

/** Calls back for each lazily loaded module of a class, before its providers are built. */
export function onModuleAdded(modules: ModulesContainer, type: unknown, listener: (module: Module) => void): void {
  const set = modules.set.bind(modules);
  modules.set = (token, module) => {
    // The module is still empty, so this factory is its first.
    if (module.metatype === type) module.addProvider({ provide: Symbol('added'), useFactory: () => listener(module) });
    return set(token, module);
  };
}

/** Each provider that `root` needs, directly or not, with the chain of injections that leads to it. */
export function listDependencies(root: Wrapper): Map<Wrapper, Wrapper[]> {
  const chains = new Map<Wrapper, Wrapper[]>([[root, []]]);
  for (const [wrapper, chain] of chains) {
    for (const next of listInjected(wrapper)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return chains;
}

export function listInjected(wrapper: Wrapper): Wrapper[] {
  const { providers, imports } = wrapper.host!;
  return listInjectedTokens(wrapper).flatMap((token) => providers.get(token) ?? findExported(imports, token) ?? []);
}

function listInjectedTokens({ inject, metatype }: Wrapper): InjectionToken[] {
  const read = <T>(key: string): T[] => (metatype && (Reflect.getMetadata(key, metatype) as T[] | undefined)) || [];
  const parameters = [...read<unknown>(PARAMTYPES_METADATA)];
  for (const { index, param } of read<{ index: number; param: unknown }>(SELF_DECLARED_DEPS_METADATA)) {
    parameters[index] = param;
  }
  const properties = read<{ type: unknown }>(PROPERTY_DEPS_METADATA).map(({ type }) => type);
  return (inject ?? [...parameters, ...properties]).map((given) => {
    const { forwardRef, token } = (typeof given === 'object' && given) as {
      forwardRef?: () => unknown;
      token?: unknown;
    };
    return (forwardRef?.() ?? token ?? given) as InjectionToken;
  });
}

/** As Nest does: the first import that exports the token, or exports a module that does. Global modules come last. */
function findExported(imports: Iterable<Module>, token: InjectionToken, seen = new Set<Module>()): Wrapper | undefined {
  for (const module of imports) {
    if (seen.has(module)) continue;
    seen.add(module);
    const passedOn = [...module.imports].filter(({ metatype }) => module.exports.has(metatype));
    const found = (module.exports.has(token) && module.providers.get(token)) || findExported(passedOn, token, seen);
    if (found) return found;
  }
  return undefined;
}
