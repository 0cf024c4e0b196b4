import { type DynamicModule, type FactoryProvider, Module } from '@nestjs/common';
import { z } from 'zod';

export const dbSchema = z.object({ host: z.string(), port: z.number().int(), name: z.string() });

type DbSettings = z.infer<typeof dbSchema>;

/** Stands where a TypeORM or Prisma pool would. It connects to nothing. */
export class Database {
  readonly url: string;

  constructor({ host, port, name }: DbSettings) {
    this.url = `postgres://${host}:${port}/${name}`;
  }
}

@Module({})
export class DatabaseModule {
  static forRootAsync(settings: Omit<FactoryProvider<DbSettings>, 'provide'>): DynamicModule {
    return {
      module: DatabaseModule,
      providers: [
        { provide: 'DB_SETTINGS', ...settings },
        { provide: Database, inject: ['DB_SETTINGS'], useFactory: (given: DbSettings) => new Database(given) },
      ],
      exports: [Database],
    };
  }
}
