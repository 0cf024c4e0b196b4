import type { FactoryProvider, Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { NacosClient } from '../../../client/nacos-client.js';
import { deferred } from '../../../common/waiting.js';
import { ConfigManager } from '../../../config/config.manager.js';
import { ClientLifecycle } from '../../client-lifecycle.js';
import { getNacosToken } from '../../nacos-token.js';
import { type Wrapper, wrappersIn } from '../../wrappers.js';
import { listDependencies } from './container.js';
import { type ConfigService, MergedConfig } from './merged-config.js';

export type Factory = Pick<FactoryProvider, 'provide' | 'useFactory'>;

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
  private readonly merged = new MergedConfig();
  private readonly connected = deferred();
  private isConnected = false;
  private service?: ConfigService;

  constructor(modules: ModulesContainer, name: string | undefined) {
    const options = wrappersIn(modules).find(({ token }) => token === getNacosToken(ClientLifecycle, name));
    this.neededByOptions = options ? listDependencies(options) : new Map();
  }

  /** Under a mock there is no client, and the values stay the local ones. */
  connect(client: NacosClient | undefined): void {
    if (client && !this.isConnected) this.merged.connect(ConfigManager.liveValuesOf(client.config)!);
    this.isConnected = true;
    this.connected.resolve();
  }

  /** Takes what a provider of `ConfigModule` has made, and gives the object that follows Nacos once that is connected. */
  adopt({ provide, useFactory }: Factory, made: unknown): unknown {
    const namespace = parseNamespace(useFactory);
    if (namespace !== undefined) return this.merged.addNamespace(namespace, made);
    // A test may have put a mock in its place.
    if (!(made instanceof (provide as Type))) return made;
    return (this.service ??= this.merged.extend(made as ConfigService));
  }

  async waitForNacos({ useFactory }: Factory, adopted: unknown): Promise<unknown> {
    await this.connected.promise;
    const namespace = parseNamespace(useFactory);
    // A namespace that is one value cannot be updated in place, so it is read again.
    return namespace === undefined ? adopted : this.merged.get(namespace, () => adopted);
  }
}
