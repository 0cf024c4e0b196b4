import { Logger, type Provider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Lifetime } from '../common/lifetime.js';
import { getNacosToken } from './nacos-token.js';
import { NacosError } from '../common/nacos.error.js';
import type { NacosModuleAsyncOptions } from '../client/options/nacos.options.js';
import { type NacosSettings, resolveSettings } from '../client/options/settings.js';
import { CacheFolder } from '../storage/cache-folder.js';
import { ModuleContext } from './module-context.js';
import { STAND_IN, type StandIn } from './stand-in.js';

export function contextProvider({ name, inject = [], useFactory }: NacosModuleAsyncOptions): Provider {
  const token = getNacosToken(ModuleContext, name);
  return {
    provide: token,
    inject: [ModulesContainer, STAND_IN, ...inject],
    useFactory: async (modules: ModulesContainer, standIn: StandIn | null, ...injected: unknown[]) => {
      if ([...modules.values()].filter((module) => module.hasProvider(token)).length > 1) {
        const which = name === undefined ? 'with no name' : `with the name "${name}"`;
        const message = `NacosModule is set up twice ${which}. It is global: import it once, or give each a name.`;
        throw new NacosError('INVALID_OPTIONS', message);
      }
      const options = await useFactory(...injected);
      if (standIn) return createContext(standIn.settingsOf(options, name), name, standIn);
      return createContext(resolveSettings(options, process.env, name), name);
    },
  };
}

export function createContext(settings: NacosSettings, name?: string, standIn?: StandIn): ModuleContext {
  const log = new Logger(name === undefined ? 'Nacos' : `Nacos:${name}`);
  const lifetime = new Lifetime();
  const cache = lifetime.own(new CacheFolder(settings.cacheRoot, log));
  return new ModuleContext(name, settings, lifetime, log, cache, standIn);
}
