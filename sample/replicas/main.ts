// One replica. A real one would ask `isResponsible` at the top of each scheduled job.
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NacosModule, ReplicaManager } from 'nacos-nest';
import { KEYS } from './keys.js';

@Controller()
class KeysController {
  constructor(private readonly replicas: ReplicaManager) {}

  @Get('my-keys')
  myKeys(): string[] {
    return KEYS.filter((key) => this.replicas.isResponsible(key));
  }
}

@Module({
  imports: [
    NacosModule.forRoot({
      // Short, so that the sample is quick: a silent replica expires after three reports. The default is 15 s.
      intervals: { reportMs: 500 },
      replicas: { members: process.env.MEMBERS ?? '', secret: process.env.REPLICA_SECRET ?? '' },
    }),
  ],
  controllers: [KeysController],
})
class WorkerModule {}

const app = await NestFactory.create(WorkerModule, { logger: ['error'] });
app.enableShutdownHooks();
await app.listen(Number(process.env.PORT), '127.0.0.1');
// The process that started this one is gone.
process.once('disconnect', () => void app.close());
