import { Module } from '@nestjs/common';
import { Refreshable, refreshable } from 'nacos-nest';
import { Column, DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { z } from 'zod';

@Entity('orders')
export class Order {
  @PrimaryGeneratedColumn() id!: number;
  @Column('text') item!: string;
}

export class Orm extends Refreshable<DataSource> {}

const schema = z.object({
  host: z.string(),
  port: z.number().default(5432),
  database: z.string(),
  username: z.string(),
  password: z.string(),
});

@Module({
  providers: [
    refreshable({
      provide: Orm,
      prefix: 'db',
      schema,
      // `initialize` logs in, so a wrong password leaves the old source in use.
      create: (login) => new DataSource({ type: 'postgres', ...login, entities: [Order] }).initialize(),
      dispose: (source) => source.destroy(),
    }),
  ],
  exports: [Orm],
})
export class OrmModule {}
