import type { LoggerService, Provider } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NacosClient, NacosModule, type NacosModuleOptions } from '../../lib/index.js';
import { moduleOf } from '../support/app.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import type { SoakServer } from './server.js';

/** A Nest app behind a proxy of its own. */
export async function startSoakApp(
  server: SoakServer,
  options: NacosModuleOptions,
  { providers = [] as Provider[], logger = false as LoggerService | false } = {},
) {
  const { proxy, ...access } = await server.admit();
  const cacheDir = tempDir();
  const imports = [NacosModule.forRoot({ serverAddr: proxy.serverAddr, cacheDir, ...access, ...options })];
  const nest = await NestFactory.createApplicationContext(moduleOf({ imports, providers }), {
    logger,
    abortOnError: false,
  });
  cleanup(() => nest.close());
  const { config, naming, elections, mcp, admin, status, parts } = nest.get(NacosClient);
  return { nest, proxy, cacheDir, username: access.username!, config, naming, elections, mcp, admin, status, parts };
}

export type App = Awaited<ReturnType<typeof startSoakApp>> & {
  readonly index: number;
  readonly name: string;
  readonly transport: 'grpc' | 'http';
};
