import { type INestApplication, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { NacosModule, type NacosModuleOptions, NacosRegistration } from '../../lib/index.js';
import { closeAfterTest, moduleOf, partsOf, QUICK } from '../support/app.js';
import { portOf } from '../support/fault-proxy.js';
import { RecordingLog } from '../support/recording-log.js';
import { eventually } from '../support/wait.js';

export const PLATFORMS = ['express', 'fastify'] as const;

interface Extras extends ModuleMetadata {
  platform?: (typeof PLATFORMS)[number];
  httpsOptions?: { cert: string; key: string };
  return503OnClosing?: boolean;
}

/** An HTTP app named `stock`, which does not listen yet. */
export async function createStock(options: NacosModuleOptions, extras: Extras = {}) {
  const { platform = 'express', httpsOptions, return503OnClosing, imports = [], ...metadata } = extras;
  const log = new RecordingLog();
  const nacos = NacosModule.forRoot({ appName: 'stock', intervals: QUICK, ...options });
  const app: INestApplication = await NestFactory.create(
    moduleOf({ ...metadata, imports: [...imports, nacos] }),
    platform === 'express' ? new ExpressAdapter() : new FastifyAdapter(),
    { logger: log, abortOnError: false, httpsOptions, return503OnClosing },
  );
  closeAfterTest(app);
  const registration = app.get(NacosRegistration);
  return {
    app,
    log,
    registration,
    parts: partsOf(app),
    listen: async (host = '127.0.0.1') => (await app.listen(0, host), portOf(app.getHttpServer())),
    reaches: (phase: string) => eventually(() => registration.state.phase === phase),
  };
}
