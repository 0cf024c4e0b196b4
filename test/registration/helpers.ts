import { type INestApplication, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { NacosModule, type NacosModuleOptions, NacosRegistration } from '../../lib/index.js';
import { closeAfterTest, moduleOf, partsOf, QUICK } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { portOf } from '../support/fault-proxy.js';
import { RecordingLog } from '../support/recording-log.js';
import { eventually } from '../support/wait.js';

export const PLATFORMS = ['express', 'fastify'] as const;

interface Extras extends ModuleMetadata {
  platform?: (typeof PLATFORMS)[number];
  httpsOptions?: { cert: string; key: string };
  return503OnClosing?: boolean;
}

/**
 * Until the test ends, `performance.now()` stands still while this process is stalled. A test's calls stall with the app,
 * so on a busy machine the drain would otherwise see a silence that the test did not mean.
 */
export function ignoreStalls() {
  const MAX_STEP_MS = 25;
  const realNow = performance.now.bind(performance);
  let [readAt, stalledMs] = [realNow(), 0];
  performance.now = () => {
    const now = realNow();
    stalledMs += Math.max(0, now - readAt - MAX_STEP_MS);
    readAt = now;
    return now - stalledMs;
  };
  const timer = setInterval(() => performance.now(), MAX_STEP_MS / 5);
  cleanup(() => (clearInterval(timer), Reflect.deleteProperty(performance, 'now')));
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
