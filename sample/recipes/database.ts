import { Logger, Module } from '@nestjs/common';
import { Refreshable, refreshable } from 'nacos-nest';
import pg from 'pg';
import { z } from 'zod';

const schema = z.object({
  host: z.string(),
  port: z.number().default(5432),
  database: z.string(),
  user: z.string(),
  password: z.string(),
  poolSize: z.number().int().min(1).default(10),
});

export class Database extends Refreshable<pg.Pool> {}

async function openPool({ poolSize, ...login }: z.infer<typeof schema>): Promise<pg.Pool> {
  const pool = new pg.Pool({ ...login, max: poolSize, idleTimeoutMillis: 0, connectionTimeoutMillis: 10_000 });
  pool.on('error', (error) => Logger.warn(`An idle connection was lost: ${error.message}`, 'Database'));
  // Open every connection now. That checks the password, and the pool then works even after the password has changed.
  const results = await Promise.allSettled(Array.from({ length: poolSize }, () => pool.connect()));
  for (const result of results) if (result.status === 'fulfilled') result.value.release();
  const failure = results.find((result) => result.status === 'rejected');
  if (!failure) return pool;
  await pool.end();
  throw failure.reason;
}

@Module({
  providers: [
    refreshable({ provide: Database, prefix: 'db', schema, create: openPool, dispose: (pool) => pool.end() }),
  ],
  exports: [Database],
})
export class DatabaseModule {}
