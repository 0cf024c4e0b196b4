import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { library } from '../clients/nacos-nest.mjs';
import { setup } from '../support/setup.mjs';
import { nanosecondsEach } from '../support/timing.mjs';

const { serverAddr, username, password, replicas, keyLength } = setup;
const serviceName = `bench-${randomBytes(3).toString('hex')}-replicas`;

async function startReplica() {
  const nacos = library.NacosModule.forRoot({
    serverAddr,
    username,
    password,
    naming: { register: { serviceName, ip: '127.0.0.1' } },
    replicas: { members: { service: serviceName }, secret: serviceName.repeat(2) },
  });
  class AppModule {}
  Module({ imports: [nacos] })(AppModule);
  const app = await NestFactory.create(AppModule, { logger: ['error'], abortOnError: false });
  await app.listen(0, '127.0.0.1');
  return app.get(library.ReplicaManager);
}

const [manager] = await Promise.all(Array.from({ length: replicas }, startReplica));
while (manager.members.getHealthyServers().length < replicas) await sleep(50);
const members = manager.members.getHealthyServers();
const keys = Array.from({ length: 1024 }, () => randomBytes(keyLength / 2).toString('hex'));

function hashOf(key) {
  let hash = 0;
  for (let index = 0; index < key.length; index++) hash = (Math.imul(hash, 31) + key.charCodeAt(index)) | 0;
  return Math.abs(hash);
}

const LOOPS = {
  floor(count) {
    let sum = 0;
    for (let n = 0; n < count; n++) sum += members[hashOf(keys[n & 1023]) % members.length].port;
    return sum;
  },
  ownerOf(count) {
    let sum = 0;
    for (let n = 0; n < count; n++) sum += manager.ownerOf(keys[n & 1023]).port;
    return sum;
  },
  isResponsible(count) {
    let sum = 0;
    for (let n = 0; n < count; n++) sum += manager.isResponsible(keys[n & 1023]) ? 2 : 1;
    return sum;
  },
};

export const sample = (loop) => nanosecondsEach(LOOPS[loop]);
