import { type INestApplicationContext, Module, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EmbeddedNacos } from '../../tools/embedded/index.js';
import {
  ConfigManager,
  NacosClient,
  NacosModule,
  type NacosModuleOptions,
  NacosStatus,
  NamingService,
  ServerListManager,
} from '../../lib/index.js';
import { cleanup } from './cleanup.js';
import { reservePort } from './ports.js';
import { RecordingLog } from './recording-log.js';

export const TRANSPORTS = ['grpc', 'http'] as const;

/** Periods that make an HTTP client notice changes within a test's patience. */
export const QUICK = { servicePollMs: 40, beatMs: 40 };

/** An embedded server that closes with the test. Its ports stay free if the test closes it sooner. */
export async function startNacos(options?: Parameters<typeof EmbeddedNacos.start>[0]) {
  const nacos = await EmbeddedNacos.start({ ...options, port: options?.port ?? (await reservePort()) });
  cleanup(() => nacos.close());
  return nacos;
}

export function moduleOf(metadata: ModuleMetadata) {
  @Module(metadata)
  class TestModule {}
  return TestModule;
}

/** Closes the app with the test, unless the test does. */
export function closeAfterTest<T extends Pick<INestApplicationContext, 'close'>>(app: T) {
  const close = app.close.bind(app);
  let closing: Promise<void> | undefined;
  app.close = () => (closing ??= close());
  cleanup(() => app.close());
  return app;
}

/** A Nest context of any modules. Nest has one logger a process, so `log` also gets the lines of earlier apps. */
export async function startContext(metadata: ModuleMetadata, log = new RecordingLog()) {
  const app = await NestFactory.createApplicationContext(moduleOf(metadata), { logger: log, abortOnError: false });
  return closeAfterTest(app);
}

/** The inside of an app's client. */
export function partsOf(app: Pick<INestApplicationContext, 'get'>) {
  return app.get(NacosClient).parts;
}

/** A Nest context with `NacosModule` and, if given, more imports and providers. */
export async function startApp(options: NacosModuleOptions, more: ModuleMetadata & { log?: RecordingLog } = {}) {
  const { log = new RecordingLog(), imports = [], ...metadata } = more;
  const nacos = NacosModule.forRoot({ ...options, intervals: { ...QUICK, ...options.intervals } });
  const app = await startContext({ ...metadata, imports: [nacos, ...imports] }, log);
  return {
    app,
    log,
    config: app.get(ConfigManager),
    naming: app.get(NamingService),
    servers: app.get(ServerListManager),
    status: app.get(NacosStatus),
    parts: partsOf(app),
    transport: partsOf(app).transport,
  };
}
