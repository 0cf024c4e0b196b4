import { type LazyModuleLoader, ModuleRef, type ModulesContainer } from '@nestjs/core';
import type { Module } from './wrappers.js';

interface LoadHooks {
  around(load: () => Promise<ModuleRef>): Promise<ModuleRef>;
  /** Gets the modules that the load has added to the app. `load()` waits for it. */
  after(modules: Module[]): Promise<void>;
}

/**
 * Calls `beforeLoad` each time the app loads a module lazily, and the hooks that it gives. Nest calls no
 * lifecycle hook in such a module and has no event for it, so the loader's method is wrapped. Gives `false` if this
 * release of Nest does not allow that.
 */
export function onLazyLoad(loader: LazyModuleLoader, modules: ModulesContainer, beforeLoad: () => LoadHooks): boolean {
  const atStart = new Set(modules.values());
  if (typeof loader.load !== 'function' || ![...atStart].every(findModuleRef)) return false;
  const load = loader.load.bind(loader);
  // Apps call `load()` for each request. It then only finds the module again.
  const connecting = new WeakMap<ModuleRef, Promise<void>>();

  const listAdded = (moduleRef: ModuleRef): Module[] => {
    const tree = new Set([...modules.values()].filter((module) => findModuleRef(module) === moduleRef));
    for (const module of tree) for (const imported of module.imports) tree.add(imported);
    return [...tree].filter((module) => !atStart.has(module));
  };
  return Reflect.set(loader, 'load', async (...args: Parameters<typeof load>): Promise<ModuleRef> => {
    const hooks = beforeLoad();
    const moduleRef = await hooks.around(() => load(...args));
    if (!connecting.has(moduleRef)) connecting.set(moduleRef, hooks.after(listAdded(moduleRef)));
    await connecting.get(moduleRef)!.catch((error: unknown) => {
      // The config may be corrected before the next call.
      connecting.delete(moduleRef);
      throw error;
    });
    return moduleRef;
  });
}

function findModuleRef(module: Module): unknown {
  return module.providers.get(ModuleRef)?.instance;
}
