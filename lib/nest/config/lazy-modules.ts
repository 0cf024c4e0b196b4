import { type LazyModuleLoader, ModuleRef, type ModulesContainer } from '@nestjs/core';
import type { Module } from '../wrappers.js';

/** Gets a module that has been built, with all that it imports. `load()` waits for it. */
type AfterLoad = (modules: ReadonlySet<Module>) => Promise<void>;

/**
 * Calls `beforeLoad` each time the app loads a module lazily, and its result once the module is built. Nest calls no
 * lifecycle hook in such a module and has no event for it, so the loader's public method is wrapped.
 */
export function onLazyLoad(loader: LazyModuleLoader, modules: ModulesContainer, beforeLoad: () => AfterLoad): void {
  const load = loader.load.bind(loader);
  // Apps call `load()` for each request. It then only finds the module again.
  const connecting = new WeakMap<ModuleRef, Promise<void>>();
  loader.load = async (...args) => {
    const afterLoad = beforeLoad();
    const moduleRef = await load(...args);
    if (!connecting.has(moduleRef)) connecting.set(moduleRef, afterLoad(treeOf(moduleRef, modules)));
    await connecting.get(moduleRef)!.catch((error: unknown) => {
      // The config may be corrected before the next call.
      connecting.delete(moduleRef);
      throw error;
    });
    return moduleRef;
  };
}

/** Calls back when Nest adds a module to the app, before it has read the module's providers. */
export function onModuleAdded(modules: ModulesContainer, listener: (module: Module) => void): void {
  const set = modules.set.bind(modules);
  modules.set = (token, module) => {
    listener(module);
    return set(token, module);
  };
}

function treeOf(moduleRef: ModuleRef, modules: ModulesContainer): Set<Module> {
  const tree = new Set([...modules.values()].filter((each) => each.providers.get(ModuleRef)?.instance === moduleRef));
  for (const module of tree) for (const imported of module.imports) tree.add(imported);
  return tree;
}
