import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NacosModule, ReplicaManager } from '../../lib/index.js';

const [port, options] = process.argv.slice(2);

@Controller()
class KeysController {
  constructor(private readonly replicas: ReplicaManager) {}

  @Get('keys')
  keys() {
    const keys = Array.from({ length: 1000 }, (_, index) => `job-${index}`);
    return {
      owners: keys.map((key) => this.replicas.ownerOf(key)?.port),
      owned: keys.filter((key) => this.replicas.isResponsible(key)),
    };
  }
}

@Module({ imports: [NacosModule.forRoot(JSON.parse(options))], controllers: [KeysController] })
class AppModule {}

const app = await NestFactory.create(AppModule);
// Timed here, so that the test's own delays do not count.
const replicas = app.get(ReplicaManager);
const wasAlive = new Set<string>();
const ticks: number[] = [];
setInterval(() => ticks.push(Date.now()), JSON.parse(options).intervals.reportMs).unref();
replicas.members.healthyServers$.subscribe(() => {
  for (const { address, alive, lastReportAt } of replicas.snapshot().members) {
    if (alive) wasAlive.add(address);
    if (alive || !lastReportAt || !wasAlive.delete(address)) continue;
    const { length } = ticks.filter((at) => at > +lastReportAt);
    console.log(`${address} has been silent for ${Date.now() - +lastReportAt} ms, or ${length} ticks`);
  }
});
await app.listen(port, '127.0.0.1');
console.log('listening');
