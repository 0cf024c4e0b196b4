// Run by `npm run test:redis`, which starts the server.
import { expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { NacosStatus } from '../../lib/index.js';
import { boot } from '../config/support.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { importExample } from './support.js';

const { Cache, CacheModule } = await importExample('recipes/src/cache.module.ts');

const url = new URL(process.env.REDIS_URL!);

test('the password changes in Nacos and then in Redis, and no command fails', async () => {
  const admin = new Redis(url.href);
  cleanup(() => admin.quit());
  const content = (password: string) => `redis: {host: ${url.hostname}, port: ${url.port}, password: ${password}}`;
  const { app, edit, log } = await boot({ 'orders.yaml': content(url.password) }, {}, { imports: [CacheModule] });
  const [cache, status] = [app.get(Cache), app.get(NacosStatus)];
  const first = cache.current;
  expect(await first.incr('visits')).toBe(1);

  await edit(content('second-s3cr3t'));
  await eventually(() => status.summary().problems.some(({ kind }) => kind === 'handler'));
  expect(await cache.current.incr('visits')).toBe(2);

  await admin.config('SET', 'requirepass', 'second-s3cr3t');
  expect(await cache.current.incr('visits')).toBe(3);
  await eventually(() => cache.current !== first && status.summary().state === 'up');
  expect(await cache.current.incr('visits')).toBe(4);
  expect(log.text).not.toContain('s3cr3t');

  await app.close();
  await eventually(
    async () =>
      String(await admin.client('LIST'))
        .trim()
        .split('\n').length === 1,
  );
});
