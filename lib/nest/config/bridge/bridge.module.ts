import { Module as NestModule, type OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { type Module, type Wrapper, wrappersIn } from '../../wrappers.js';
import { ConfigBridge, type Factory, isBridged } from './config-bridge.js';
import { findModules, onModuleAdded, replaceFactory, unsupportedNest } from './container.js';

/** A module that `withNacosConfig` has wrapped provides its options under this token. */
export const BRIDGE_OPTIONS = Symbol('The options of withNacosConfig');

/** The bridges of one app. Each `ConfigModule` that was not wrapped uses that of the first which was. */
export class ConfigBridges implements OnModuleInit {
  private readonly byName = new Map<string | undefined, ConfigBridge>();
  /** The providers that were taken over, until Nest calls their new factory. */
  private readonly notBuilt = new Set<Wrapper>();
  private readonly atStart: readonly Wrapper[];

  constructor(private readonly modules: ModulesContainer) {
    const { host, instance } = wrappersIn(modules).find(({ token }) => token === BRIDGE_OPTIONS)!;
    const bridge = this.get((instance as { module?: string }).module);
    for (const module of modules.values()) if (module.metatype === host!.metatype) this.takeOver(module, bridge);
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
      const build = async (injected: unknown[]): Promise<unknown> => {
        this.notBuilt.delete(wrapper);
        const adopted = bridge.adopt(original, await original.useFactory(...injected));
        return bridge.neededByOptions.has(wrapper) ? adopted : bridge.waitForNacos(original, adopted);
      };
      let result: Promise<unknown> | undefined;
      if (!wrapper.instance) replaceFactory(wrapper, (...injected: unknown[]) => (result ??= build(injected)));
      this.notBuilt.add(wrapper);
    }
  }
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
