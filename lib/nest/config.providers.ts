import type { Provider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { getNacosToken } from './nacos-token.js';
import { ConfigManager } from '../config/config.manager.js';
import { DocumentStore } from '../config/documents/document-store.js';
import { LayerStack } from '../config/layers/layer-stack.js';
import { ConfigExplorer, findBindings } from './config/config.explorer.js';
import { Transport } from '../transport/transport.js';
import { ModuleContext } from './module-context.js';
import { provide } from './provide.js';

export function configProviders(name?: string): Provider[] {
  const context = getNacosToken(ModuleContext, name);
  return [
    provide(name, DocumentStore, [Transport], ({ settings, lifetime, cache, log }, transport) =>
      lifetime.own(new DocumentStore(transport.config, cache, settings.config, log)),
    ),
    {
      provide: getNacosToken(ConfigManager, name),
      inject: [context, getNacosToken(DocumentStore, name), ModulesContainer],
      useFactory: (
        { settings, lifetime, cache, log }: ModuleContext,
        store: DocumentStore,
        modules: ModulesContainer,
      ) =>
        lifetime.guard(async () => {
          const stack = lifetime.own(new LayerStack(store, cache, settings, name));
          return new ConfigManager(await stack.load(findBindings(modules, name)), store, settings, log);
        }),
    },
    {
      provide: getNacosToken(ConfigExplorer, name),
      inject: [context, getNacosToken(ConfigManager, name), ModulesContainer],
      useFactory: ({ log }: ModuleContext, manager: ConfigManager, modules: ModulesContainer) =>
        new ConfigExplorer(modules, manager, name, log),
    },
  ];
}
