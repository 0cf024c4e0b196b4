import type { DynamicModule, FactoryProvider, InjectionToken, Provider } from '@nestjs/common';
import { NacosClient } from '../../client/nacos-client.js';
import { NacosError } from '../../common/nacos.error.js';
import { unlessMock } from '../members.js';
import { getNacosToken, type ModuleChoice } from '../nacos-token.js';
import type { Wrapper } from '../wrappers.js';
import {
  BRIDGE_OPTIONS,
  type ConfigBridge,
  ConfigBridges,
  isBridged,
  isServiceToken,
  NacosConfigBridgeModule,
} from './bridge/bridge.module.js';

const BRIDGE = Symbol('The bridge from Nacos to ConfigModule');

/**
 * Lets `@nestjs/config`'s `ConfigService` and `registerAs` namespaces see the live Nacos values, over their own.
 *
 * ```ts
 * imports: [NacosModule.forRoot(), withNacosConfig(ConfigModule.forRoot({ isGlobal: true }))]
 * ```
 */
export async function withNacosConfig(
  configModule: DynamicModule | Promise<DynamicModule>,
  { module }: ModuleChoice = {},
): Promise<DynamicModule> {
  const { imports = [], providers = [], ...rest } = await configModule;
  const factories = providers.filter(isFactory);
  if (!factories.some(({ provide }) => isServiceToken(provide))) {
    throw new NacosError('INVALID_ARGUMENT', 'withNacosConfig takes the result of ConfigModule.forRoot().');
  }
  // The module's own providers go on under hidden tokens. They do not wait for Nacos, whose options may come from them.
  const hiddenTokens = new Map<unknown, InjectionToken>(
    factories
      .filter(isBridged)
      .map(({ provide }) => [provide, Symbol(typeof provide === 'function' ? provide.name : String(provide))]),
  );
  const bridged = providers.flatMap((provider): Provider[] => {
    if (!isFactory(provider)) return [provider];
    const inject = provider.inject?.map((token) => hiddenTokens.get(token) ?? token);
    const hiddenToken = hiddenTokens.get(provider.provide);
    return hiddenToken ? splitInTwo({ ...provider, inject }, hiddenToken) : [{ ...provider, inject }];
  });
  return {
    ...rest,
    imports: [...imports, NacosConfigBridgeModule],
    providers: [...bridgeProviders(module), ...bridged],
  };
}

function isFactory(provider: Provider): provider is FactoryProvider {
  return 'useFactory' in provider;
}

function bridgeProviders(module: string | undefined): Provider[] {
  return [
    { provide: BRIDGE_OPTIONS, useValue: { module } },
    { provide: BRIDGE, inject: [ConfigBridges], useFactory: (bridges: ConfigBridges) => bridges.get(module) },
    {
      provide: Symbol('withNacosConfig, which needs NacosModule'),
      inject: [BRIDGE, getNacosToken(NacosClient, module)],
      useFactory: (bridge: ConfigBridge, client: NacosClient) => bridge.connect(unlessMock(client)),
    },
  ];
}

/** One provider that does not wait for Nacos, under the hidden token, and one that does, under the public token. */
function splitInTwo(provider: FactoryProvider, hiddenToken: InjectionToken): FactoryProvider[] {
  const { provide, inject = [] } = provider;
  return [
    {
      provide: hiddenToken,
      inject: [BRIDGE, ...inject],
      useFactory: (bridge: ConfigBridge, ...injected: unknown[]) => bridge.adopt(provider, injected),
    },
    {
      provide,
      inject: [BRIDGE, hiddenToken],
      useFactory: (bridge: ConfigBridge, adopted: unknown) => {
        const cycle = [...bridge.neededByOptions].find(([wrapper]) => wrapper.inject?.includes(hiddenToken))?.[1];
        if (cycle && isServiceToken(provide)) throw cycleError(cycle);
        return cycle ? adopted : bridge.waitForNacos(provider, adopted);
      },
    },
  ];
}

function cycleError(chain: readonly Wrapper[]): NacosError {
  const names = chain.map(({ name }) => (typeof name === 'symbol' ? name.description : name) as string);
  return new NacosError(
    'INVALID_OPTIONS',
    `The ConfigService of withNacosConfig waits for Nacos, whose options wait for it: a circular dependency ` +
      `(${['NacosModule', ...names, 'NacosModule'].join(' -> ')}). ` +
      'Add imports: [ConfigModule] where ConfigService is injected, which gives one that does not wait.',
  );
}
