import type { LoggerService, Provider } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NacosClient, NacosModule, type NacosModuleOptions } from '../../lib/index.js';
import { moduleOf } from '../support/app.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import type { SoakServer } from './server.js';

/** Only a label that rules match on. Nothing dials it, or any other `clientIp`. */
export const SHARED_IP = '127.0.0.9';

/** By the index of the app. Two share each name and two share an address, so only both tell an app from the others. */
export const IDENTITIES = [
  { appName: 'orders', clientIp: '127.0.0.8', tag: 'canary' },
  { appName: 'orders', clientIp: SHARED_IP },
  { appName: 'stock', clientIp: SHARED_IP },
  { appName: 'stock', clientIp: '127.0.0.10' },
];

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
  const username = access.username!;
  return { nest, proxy, cacheDir, access, username, config, naming, elections, mcp, admin, status, parts };
}

export type App = Awaited<ReturnType<typeof startSoakApp>> & {
  readonly index: number;
  readonly name: string;
  readonly transport: 'grpc' | 'http';
};
