import { NacosClient } from 'nacos-nest/client';
import pg from 'pg';
import { z } from 'zod';

const schema = z.object({
  host: z.string(),
  port: z.number().default(5432),
  database: z.string(),
  user: z.string(),
  password: z.string(),
});

const nacos = await NacosClient.start({ appName: 'orders' });
const client = new pg.Client(nacos.config.read('db', schema));
await nacos.close();

await client.connect();
try {
  await client.query('CREATE TABLE IF NOT EXISTS orders (id bigint PRIMARY KEY)');
} finally {
  await client.end();
}
