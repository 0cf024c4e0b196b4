import { Logger, type Provider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { ClientSetup } from '../client/client-parts.js';
import { NacosClient } from '../client/nacos-client.js';
import { resolveSettings } from '../client/options/settings.js';
import { NacosError } from '../common/nacos.error.js';
import { ClientLifecycle } from './client-lifecycle.js';
import { NestHost } from './host/nest-host.js';
import { findBindings } from './member-explorer.js';
import type { NacosModuleAsyncOptions } from './module.options.js';
import { getNacosToken } from './nacos-token.js';
import { wrappersIn } from './wrappers.js';

type ModuleSetup = Omit<ClientSetup, 'log' | 'name' | 'host'>;

/** Turns the options of a module into its client's settings, and whatever else the client is built with. */
export type SetupFactory = (options: unknown, name: string | undefined) => ModuleSetup | Promise<ModuleSetup>;

/** Every `NacosModule` provides it to itself, so that one override reaches all of them, named or not. */
export const SETUP_FACTORY = Symbol.for('The setup of a NacosClient');

const setupFromEnvironment: SetupFactory = (options, name) => ({
  settings: resolveSettings(options, process.env, name),
});

/** Not `useValue`: on Nest 11, a factory that overrides a value is never called. */
export const setupProvider: Provider = { provide: SETUP_FACTORY, useFactory: () => setupFromEnvironment };

/** Builds the module's client, and gives it to other providers once its config is loaded. */
export function clientProviders({ name, inject = [], useFactory }: NacosModuleAsyncOptions): Provider[] {
  const lifecycleToken = getNacosToken(ClientLifecycle, name);
  const build = async (
    modules: ModulesContainer,
    host: NestHost,
    createSetup: SetupFactory,
    ...injected: unknown[]
  ): Promise<ClientLifecycle> => {
    if ([...modules.values()].filter((module) => module.hasProvider(lifecycleToken)).length > 1) throw setUpTwice(name);
    const options = await useFactory(...injected);
    const setup = await createSetup(options, name);
    const log = new Logger(name === undefined ? 'Nacos' : `Nacos:${name}`);
    return new ClientLifecycle(new NacosClient({ ...setup, log, name, host }), modules);
  };
  const load = async ({ client }: ClientLifecycle, modules: ModulesContainer): Promise<NacosClient> => {
    await client.load(findBindings(wrappersIn(modules), name));
    return client;
  };
  return [
    { provide: lifecycleToken, inject: [ModulesContainer, NestHost, SETUP_FACTORY, ...inject], useFactory: build },
    { provide: getNacosToken(NacosClient, name), inject: [lifecycleToken, ModulesContainer], useFactory: load },
  ];
}

function setUpTwice(name: string | undefined): NacosError {
  const which = name === undefined ? 'with no name' : `with the name "${name}"`;
  const message = `NacosModule is set up twice ${which}. It is global: import it once, or give each a name.`;
  return new NacosError('INVALID_OPTIONS', message);
}
