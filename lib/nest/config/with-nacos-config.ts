import type { DynamicModule, FactoryProvider, InjectionToken, Provider } from '@nestjs/common';
import { NacosClient } from '../../client/nacos-client.js';
import { NacosError } from '../../common/nacos.error.js';
import { getNacosToken } from '../nacos-token.js';
import type { Wrapper } from '../wrappers.js';
import { BRIDGE, ConfigBridge, isServiceToken, namespaceOf } from './bridge/config-bridge.js';

export interface WithNacosConfigOptions {
  /** The `name` of the `NacosModule` to read from. Default: the one with no name. */
  module?: string;
}

/**
 * Lets `@nestjs/config`'s `ConfigService` and `registerAs` namespaces see the live Nacos values, over their own.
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
  const factories = providers.filter(isFactory);
  if (!factories.some(({ provide }) => isServiceToken(provide))) {
    throw new NacosError('INVALID_ARGUMENT', 'withNacosConfig takes the result of ConfigModule.forRoot().');
  }
  // The module's own providers go on under hidden tokens. They do not wait for Nacos, whose options may come from them.
  const hiddenTokens = new Map<unknown, InjectionToken>(
    factories
      .filter(({ provide, useFactory }) => isServiceToken(provide) || namespaceOf(useFactory) !== undefined)
      .map(({ provide }) => [provide, Symbol(typeof provide === 'function' ? provide.name : String(provide))]),
  );
  const bridged = providers.flatMap((provider): Provider[] => {
    if (!isFactory(provider)) return [provider];
    const inject = provider.inject?.map((token) => hiddenTokens.get(token) ?? token);
    const hiddenToken = hiddenTokens.get(provider.provide);
    return hiddenToken ? splitInTwo({ ...provider, inject }, hiddenToken) : [{ ...provider, inject }];
  });
  return { ...rest, providers: [...bridgeProviders(module), ...bridged] };
}

function isFactory(provider: Provider): provider is FactoryProvider {
  return 'useFactory' in provider;
}

function bridgeProviders(module: string | undefined): Provider[] {
  return [
    {
      provide: BRIDGE,
      useFactory(this: Wrapper): ConfigBridge {
        return ConfigBridge.install(this, module);
      },
    },
    {
      provide: Symbol('withNacosConfig, which needs NacosModule'),
      inject: [BRIDGE, getNacosToken(NacosClient, module)],
      useFactory: (bridge: ConfigBridge, client: NacosClient) => bridge.connect(client.config),
    },
  ];
}

/** One provider that does not wait for Nacos, under the hidden token, and one that does, under the public token. */
function splitInTwo(provider: FactoryProvider, hiddenToken: InjectionToken): FactoryProvider[] {
  const { provide, inject = [], useFactory } = provider;
  return [
    {
      provide: hiddenToken,
      inject: [BRIDGE, ...inject],
      useFactory: async (bridge: ConfigBridge, ...injected: unknown[]) =>
        bridge.adopt(provider, await useFactory(...injected)),
    },
    {
      provide,
      inject: [BRIDGE, hiddenToken],
      async useFactory(this: Wrapper, bridge: ConfigBridge, adopted: unknown): Promise<unknown> {
        const cycle = await bridge.waitForNacos(this);
        if (cycle && isServiceToken(provide)) throw cycleError(cycle);
        return bridge.currentOf(provider, adopted);
      },
    },
  ];
}

function cycleError(names: readonly string[]): NacosError {
  return new NacosError(
    'INVALID_OPTIONS',
    `The ConfigService of withNacosConfig waits for Nacos, whose options wait for it: a circular dependency ` +
      `(${['NacosModule', ...names, 'NacosModule'].join(' -> ')}). ` +
      'Add imports: [ConfigModule] where ConfigService is injected, which gives one that does not wait.',
  );
}
