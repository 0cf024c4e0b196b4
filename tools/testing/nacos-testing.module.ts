import type { DynamicModule, INestApplicationContext, InjectionToken } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { NacosClient } from '../../lib/client/nacos-client.js';
import { quote } from '../../lib/common/log.js';
import { checkInput } from '../../lib/common/option-schemas.js';
import { getNacosToken } from '../../lib/nest/nacos-token.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { NacosModule } from '../../lib/nest/nacos.module.js';
import { SETUP_FACTORY, type SetupFactory } from '../../lib/nest/client.provider.js';
import { FakeNacos } from './fake-nacos.js';
import { MemoryTransport } from './memory.transport.js';
import { offlineLayers, offlineSettings, STOPPED_CLOCK } from './offline-settings.js';
import {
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
    checkInput(forRootSchema, testingOptions, subjectOf, 'INVALID_OPTIONS');
    const real = NacosModule.forRoot(testingOptions.options);
    // Of two providers with one token, the later counts.
    const double = { provide: SETUP_FACTORY, useValue: doubleFor(() => testingOptions) };
    return { ...real, providers: [...(real.providers ?? []), double] };
  }

  /** Fakes every `NacosModule` that the builder's modules import, and gives the builder back. */
  static override<B extends OverridableBuilder>(builder: B, options: NacosOverrideOptions = {}): B {
    checkInput(overrideSchema, options, subjectOf, 'INVALID_OPTIONS');
    const { appName, profiles, modules = {} } = options;
    const stateOf = (name?: string): NacosOverrideOptions =>
      name === undefined ? options : { appName, profiles, ...modules[name] };
    const factory = (container: ModulesContainer): SetupFactory => {
      for (const name of Object.keys(modules)) checkModuleExists(container, name);
      return doubleFor(stateOf);
    };
    builder.overrideProvider(SETUP_FACTORY).useFactory({ inject: [ModulesContainer], factory });
    return builder;
  }

  /** The fake behind a compiled module or an app, or behind its `NacosModule` of that name. */
  static fakeOf(app: Pick<INestApplicationContext, 'get'>, name?: string): FakeNacos {
    const { transport, documents, elections } = app.get<NacosClient>(getNacosToken(NacosClient, name), {
      strict: false,
    }).parts;
    if (!(transport instanceof MemoryTransport)) {
      const cure = 'Build it with NacosTestingModule.forRoot or NacosTestingModule.override.';
      throw new NacosError('INVALID_ARGUMENT', `This app has a real NacosModule. ${cure}`);
    }
    return new FakeNacos(transport, documents, elections);
  }
}

function doubleFor(stateOf: (name?: string) => FakeNacosState): SetupFactory {
  return (options, name) => {
    const settings = offlineSettings(options, stateOf(name), name);
    const transport = new MemoryTransport(settings, stateOf(name));
    return {
      settings,
      transport,
      callTransport: (id) => transport.stubs.get(id),
      layers: offlineLayers(settings),
      clock: STOPPED_CLOCK,
    };
  };
}

function subjectOf(path: string): string {
  return `The NacosTestingModule option${path ? ` ${path}` : 's'}`;
}

function checkModuleExists(container: ModulesContainer, name: string): void {
  if ([...container.values()].some((module) => module.hasProvider(getNacosToken(NacosClient, name)))) return;
  throw new NacosError('INVALID_OPTIONS', `The option modules has ${quote(name)}, but no NacosModule has that name.`);
}
