import type { INestApplication, ModuleMetadata, NestApplicationOptions } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { createHmac } from 'node:crypto';
import { NacosModule, type NacosModuleOptions, ReplicaManager, type ReplicaOptions } from '../../../lib/index.js';
import { addressOf } from '../../../lib/transport/server-list/server.js';
import { closeAfterTest, moduleOf } from '../../support/app.js';
import { deadAddress } from '../../support/fault-proxy.js';
import { RecordingLog } from '../../support/recording-log.js';

export const SECRET = 'a secret of the replicas';
export const KEYS = Array.from({ length: 1000 }, (_, index) => `job-${index}`);
export const PLATFORMS = ['express', 'fastify'] as const;
/** For tests that show what happens with no tick. */
export const NEVER = { reportMs: 600_000, refreshMs: 600_000 };

/** Sorted. Each stays free while its replica is down. */
export async function freeAddresses(count: number) {
  return (await Promise.all(Array.from({ length: count }, deadAddress))).sort();
}

export const portIn = (address: string) => Number(address.split(':').at(-1));
export const healthyOf = (replicas: ReplicaManager) => replicas.members.getHealthyServers().map(addressOf);
export const listedBy = (replicas: ReplicaManager) => replicas.members.getServers().map(addressOf);
export const ownedBy = (replicas: ReplicaManager) => KEYS.filter((key) => replicas.isResponsible(key));

export interface AppSetup extends ModuleMetadata {
  platform?: (typeof PLATFORMS)[number];
  appOptions?: NestApplicationOptions;
  configure?: (app: INestApplication) => void;
}

export async function createHttpApp({ platform = 'express', appOptions, configure, ...metadata }: AppSetup) {
  const log = new RecordingLog();
  const adapter = platform === 'express' ? new ExpressAdapter() : new FastifyAdapter();
  const options = { logger: log, abortOnError: false, forceCloseConnections: true, ...appOptions };
  const app = closeAfterTest(await NestFactory.create(moduleOf(metadata), adapter, options));
  configure?.(app);
  return { app, log };
}

export async function optionsOf(replicas: Partial<ReplicaOptions>, more: NacosModuleOptions = {}) {
  const options = { serverAddr: await deadAddress(), intervals: NEVER, ...more };
  return { ...options, replicas: { secret: SECRET, members: [], ...replicas } };
}

export async function createReplica(replicas: Partial<ReplicaOptions>, more?: NacosModuleOptions, setup?: AppSetup) {
  const { app, log } = await createHttpApp({
    imports: [NacosModule.forRoot(await optionsOf(replicas, more))],
    ...setup,
  });
  return { app, log, replicas: app.get(ReplicaManager) };
}

export async function startReplica(address: string, ...rest: Parameters<typeof createReplica>) {
  const replica = await createReplica(...rest);
  await replica.app.listen(portIn(address), '127.0.0.1');
  return replica;
}

export const statusOf = (address: string, weight = 1) => `unknown#${address}#0${Date.now()}#${weight}`;

export const sign = (secret: string, ...lines: string[]) =>
  createHmac('sha256', secret).update(lines.join('\n')).digest('hex');

/** Sends a report as a peer does: one request for a challenge, and one that echoes it. */
export async function post(to: string, status: string, secret = SECRET, path = '/nacos-nest/replicas/status') {
  const send = async (echo: string) => {
    const headers = {
      'nacos-replica-status': status,
      'nacos-replica-signature': sign(secret, status),
      'nacos-replica-handshake': `ours#${echo}#${sign(secret, status, 'ours', echo, 'request')}`,
    };
    const reply = await fetch(`http://${to}${path}`, { method: 'POST', headers });
    await reply.arrayBuffer();
    return reply;
  };
  const first = await send('');
  return first.status === 204 ? send(first.headers.get('nacos-replica-handshake')!.split('#')[0]) : first;
}
