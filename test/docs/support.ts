import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { INestApplication, ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ConfigManager, NacosModule, NacosRegistration } from '../../lib/index.js';
import { closeAfterTest, moduleOf, startNacos } from '../support/app.js';
import { cleanup, setEnv, tempDir } from '../support/cleanup.js';
import { RecordingLog } from '../support/recording-log.js';

/** Where a page's file, such as `calls/src/stock.client.ts`, lies for this run. A source lies beside its compiled form. */
export function locateExample(path: string) {
  return join(process.env.TEST_BUILD_DIR!, 'docs', path);
}

/** Each call gives a fresh copy, because some examples read variables as they load. */
export function importExample(path: string) {
  return import(`${locateExample(path).replace(/\.ts$/, '.js')}?${randomUUID()}`);
}

/** A server with the page's `orders.yaml`, which apps find through the variable, as a reader's do. */
export async function startNacosFor(page: string, options?: Parameters<typeof startNacos>[0]) {
  const nacos = await startNacos(options);
  const document = locateExample(`${page}/config/orders.yaml`);
  if (existsSync(document)) await nacos.publish('orders.yaml', readFileSync(document, 'utf8'));
  setEnv({ NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_DRAIN_MS: '0' });
  return nacos;
}

/** A listening app. `nacosOptions` are the README's, unless an example gives its own. */
export async function listen({
  nacosOptions = { appName: 'orders', naming: { register: true } },
  imports = [],
  setUp,
  ...metadata
}: ModuleMetadata & { nacosOptions?: object; setUp?: (app: INestApplication) => void }) {
  const log = new RecordingLog();
  const module = moduleOf({ ...metadata, imports: [NacosModule.forRoot(nacosOptions), ...imports] });
  const app = closeAfterTest(await NestFactory.create(module, { logger: log, abortOnError: false }));
  setUp?.(app);
  await app.listen(0, '127.0.0.1');
  return {
    app,
    log,
    url: await app.getUrl(),
    config: app.get(ConfigManager),
    registration: app.get(NacosRegistration),
  };
}

/** Makes a new folder the working one, for this test. */
export function enterTempDir() {
  const before = process.cwd();
  process.chdir(tempDir());
  cleanup(() => process.chdir(before));
}
