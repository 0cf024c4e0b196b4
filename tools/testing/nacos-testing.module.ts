import { type DynamicModule, type INestApplicationContext, Module, type Type } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { NacosClient } from '../../lib/client/nacos-client.js';
import { quote } from '../../lib/common/log.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { checkInput } from '../../lib/common/option-schemas.js';
import { NacosSetupModule, SETUP_FACTORY, type SetupFactory } from '../../lib/nest/client.provider.js';
import { getNacosToken } from '../../lib/nest/nacos-token.js';
import { NacosModule } from '../../lib/nest/nacos.module.js';
import type { Transport } from '../../lib/transport/transport.js';
import { MemoryNacos } from '../memory/memory-nacos.js';
import { FakeNacos } from './fake-nacos.js';
import { MemorySession } from './memory-session.js';
import { MemoryTransport } from './memory.transport.js';
import { offlineLayers, offlineSettings, STOPPED_CLOCK } from './offline-setup.js';
import {
  forRootSchema,
  type NacosOverrideOptions,
  type NacosTestingOptions,
  overrideSchema,
} from './testing.options.js';

/** What `Test.createTestingModule` gives, by its shape, so that `@nestjs/testing` is no dependency of ours. */
export interface OverridableBuilder {
  overrideModule(module: Type): { useModule(replacement: DynamicModule): unknown };
}

@Module({})
class FakeSetupModule {}

const fakes = new WeakMap<Transport, FakeNacos>();

/** The providers of `NacosModule` on a Nacos in memory: no socket, timer or file, and no `NACOS_*` variable. */
export class NacosTestingModule {
  /** Import it in place of `NacosModule.forRoot()`. */
  static forRoot(testingOptions: NacosTestingOptions = {}): DynamicModule {
    checkInput(forRootSchema, testingOptions, describeOption, 'INVALID_OPTIONS');
    const real = NacosModule.forRoot(testingOptions.options);
    // A module's own provider wins over the one that it imports.
    const double = { provide: SETUP_FACTORY, useValue: setUpInMemory(() => testingOptions) };
    return { ...real, providers: [...(real.providers ?? []), double] };
  }

  /** Fakes every `NacosModule` that the builder's modules import, and gives the builder back. */
  static override<B extends OverridableBuilder>(builder: B, options: NacosOverrideOptions = {}): B {
    checkInput(overrideSchema, options, describeOption, 'INVALID_OPTIONS');
    const { appName, profiles, paramCheck, modules = {} } = options;
    const stateFor = (name?: string): NacosOverrideOptions =>
      name === undefined ? options : { appName, profiles, paramCheck, ...modules[name] };
    const useFactory = (container: ModulesContainer): SetupFactory => {
      for (const name of Object.keys(modules)) checkModuleExists(container, name);
      return setUpInMemory(stateFor);
    };
    const providers = [{ provide: SETUP_FACTORY, inject: [ModulesContainer], useFactory }];
    // Not `overrideProvider`, which Nest 11 and early releases of 12 do not apply to what is loaded lazily.
    builder.overrideModule(NacosSetupModule).useModule({ module: FakeSetupModule, providers, exports: providers });
    return builder;
  }

  /** The fake behind a compiled module or an app, or behind its `NacosModule` of that name. */
  static fakeOf(app: Pick<INestApplicationContext, 'get'>, name?: string): FakeNacos {
    // On Nest 11, `app.get` does not find what was loaded lazily.
    const client = findClient(app.get(ModulesContainer, { strict: false }), name)?.instance as NacosClient | undefined;
    if (!client) {
      const which = name === undefined ? 'with no name' : `named ${quote(name)}`;
      throw new NacosError('INVALID_ARGUMENT', `This app has no NacosModule ${which}, or has not loaded it yet.`);
    }
    const fake = fakes.get(client.parts.transport);
    if (!fake) {
      const cure = 'Build it with NacosTestingModule.forRoot or NacosTestingModule.override.';
      throw new NacosError('INVALID_ARGUMENT', `This app has a real NacosModule. ${cure}`);
    }
    fake.client = client;
    return fake;
  }
}

/** @internal Each module gets a Nacos of its own, unless one is given to share. */
export function setUpInMemory(stateFor: (name?: string) => NacosOverrideOptions, shared?: MemoryNacos): SetupFactory {
  return async (options, name) => {
    const state = stateFor(name);
    const settings = offlineSettings(options, state, name);
    const nacos =
      shared ?? new MemoryNacos(STOPPED_CLOCK, { paramCheck: state.paramCheck ?? true, retentionMs: Infinity });
    const session = new MemorySession(nacos, settings.connection);
    const [transport, fake] = [new MemoryTransport(session), new FakeNacos(session, settings)];
    fakes.set(transport, fake);
    await fake.seed(state);
    const layers = offlineLayers(settings);
    return { settings, transport, layers, callTransport: (id) => fake.answers.get(id), clock: STOPPED_CLOCK };
  };
}

function describeOption(path: string): string {
  return `The NacosTestingModule option${path ? ` ${path}` : 's'}`;
}

function findClient(container: ModulesContainer, name: string | undefined): { instance: unknown } | undefined {
  const token = getNacosToken(NacosClient, name);
  return [...container.values()].find((module) => module.hasProvider(token))?.providers.get(token);
}

function checkModuleExists(container: ModulesContainer, name: string): void {
  if (findClient(container, name)) return;
  const problem = `The option modules has ${quote(name)}, but no NacosModule has that name.`;
  throw new NacosError('INVALID_OPTIONS', `${problem} If it is loaded lazily, fill it through fakeOf after the load.`);
}
