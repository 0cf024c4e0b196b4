import type { DynamicModule, INestApplicationContext, InjectionToken } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { quote } from '../common/log.js';
import { getNacosToken } from '../nest/nacos-token.js';
import { NacosError } from '../common/nacos.error.js';
import { DocumentStore } from '../config/documents/document-store.js';
import { NacosModule } from '../nest/nacos.module.js';
import { Transport } from '../transport/transport.js';
import { STAND_IN, type StandIn } from '../nest/stand-in.js';
import { FakeNacos } from './fake-nacos.js';
import { MemoryTransport } from './memory.transport.js';
import { type OfflineSettings, offlineSettings } from './offline-settings.js';
import {
  checkOptions,
  type FakeNacosState,
  forRootSchema,
  type NacosOverrideOptions,
  type NacosTestingOptions,
  overrideSchema,
} from './testing.options.js';

/** What `Test.createTestingModule` gives, by its shape, so that `@nestjs/testing` is no dependency of ours. */
export interface OverridableBuilder {
  overrideProvider(token: unknown): {
    useFactory(options: { inject: InjectionToken[]; factory: (...args: never[]) => unknown }): unknown;
  };
}

/** The providers of `NacosModule` on a Nacos in memory: no socket, timer or file, and no `NACOS_*` variable. */
export class NacosTestingModule {
  /** Import it in place of `NacosModule.forRoot()`. */
  static forRoot(testingOptions: NacosTestingOptions = {}): DynamicModule {
    checkOptions(forRootSchema, testingOptions);
    const real = NacosModule.forRoot(testingOptions.options);
    // Of two providers with one token, the later counts.
    const standIn = { provide: STAND_IN, useValue: standInFor(() => testingOptions) };
    return { ...real, providers: [...(real.providers ?? []), standIn] };
  }

  /** Fakes every `NacosModule` that the builder's modules import, and gives the builder back. */
  static override<B extends OverridableBuilder>(builder: B, options: NacosOverrideOptions = {}): B {
    checkOptions(overrideSchema, options);
    const { appName, profiles, modules = {} } = options;
    const stateOf = (name?: string): NacosOverrideOptions =>
      name === undefined ? options : { appName, profiles, ...modules[name] };
    const factory = (container: ModulesContainer): StandIn => {
      for (const name of Object.keys(modules)) checkModuleExists(container, name);
      return standInFor(stateOf);
    };
    builder.overrideProvider(STAND_IN).useFactory({ inject: [ModulesContainer], factory });
    return builder;
  }

  /** The fake behind a compiled module or an app, or behind its `NacosModule` of that name. */
  static fakeOf(app: Pick<INestApplicationContext, 'get'>, name?: string): FakeNacos {
    const transport = app.get<Transport>(getNacosToken(Transport, name), { strict: false });
    if (!(transport instanceof MemoryTransport)) {
      const cure = 'Build it with NacosTestingModule.forRoot or NacosTestingModule.override.';
      throw new NacosError('INVALID_ARGUMENT', `This app has a real NacosModule. ${cure}`);
    }
    return new FakeNacos(transport, app.get(getNacosToken(DocumentStore, name), { strict: false }));
  }
}

function standInFor(stateOf: (name?: string) => FakeNacosState): StandIn<OfflineSettings> {
  return {
    settingsOf: (options, name) => offlineSettings(options, stateOf(name), name),
    transportOf: (settings, name) => new MemoryTransport(settings, stateOf(name)),
  };
}

function checkModuleExists(container: ModulesContainer, name: string): void {
  if ([...container.values()].some((module) => module.hasProvider(getNacosToken(Transport, name)))) return;
  throw new NacosError('INVALID_OPTIONS', `The option modules has ${quote(name)}, but no NacosModule has that name.`);
}
