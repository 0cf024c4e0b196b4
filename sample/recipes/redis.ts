import { Logger, Module } from '@nestjs/common';
import { Redis } from 'ioredis';
import { Refreshable, refreshable } from 'nacos-nest';
import { z } from 'zod';

const schema = z.object({ host: z.string(), port: z.number().default(6379), password: z.string().optional() });

export class Cache extends Refreshable<Redis> {}

async function connect(settings: z.infer<typeof schema>): Promise<Redis> {
  const redis = new Redis({ ...settings, lazyConnect: true });
  redis.on('error', (error) => Logger.warn(error.message, 'Cache'));
  try {
    await redis.connect();
    return redis;
  } catch (error) {
    redis.disconnect(); // Or it would go on trying with the wrong settings.
    throw error;
  }
}

@Module({
  providers: [
    refreshable({ provide: Cache, prefix: 'redis', schema, create: connect, dispose: (redis) => redis.quit() }),
  ],
  exports: [Cache],
})
export class CacheModule {}
