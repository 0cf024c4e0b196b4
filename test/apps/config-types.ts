// Only compiled, never run.
import { type } from 'arktype';
import * as v from 'valibot';
import { z } from 'zod';
import { type ConfigManager, NacosClient, NacosProperties, refreshable } from '../../lib/index.js';

type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? never : true) : never;
declare function is<Expected>(): <Actual>(value: Actual, same: Same<Actual, Expected>) => void;

const db = z.object({ port: z.number(), user: z.string().optional(), hosts: z.array(z.string()) });
const schema = z.object({ db, rates: z.record(z.string(), z.number()), tls: z.object({ on: z.boolean() }).optional() });
class DbConfig extends NacosProperties('db', db) {}

export function reads(typed: ConfigManager<z.infer<typeof schema>>, plain: ConfigManager, live: DbConfig) {
  is<number>()(typed.get('db.port'), true);
  is<string[]>()(typed.get('db.hosts'), true);
  is<string | undefined>()(typed.get('db.user'), true);
  is<string>()(typed.get('db.user', 'app'), true);
  is<string>()(typed.getOrThrow('db.user'), true);
  is<boolean | undefined>()(typed.get('tls.on'), true);
  is<number | undefined>()(typed.get('rates.gold'), true);
  typed.watch('db.port').subscribe((port) => is<number>()(port, true));
  // @ts-expect-error The key is misspelt.
  typed.get('db.prot');

  is<unknown>()(plain.get('any'), true);
  is<number | undefined>()(plain.get<number>('any'), true);
  const limit = plain.get('any', 20);
  is<number>()(limit + 1, true);
  is<number>()(plain.getNumber('any', 1), true);
  is<number>()(plain.read('db', db).port, true);
  is<number>()(plain.read('db', v.object({ port: v.number() })).port, true);
  is<number>()(plain.read('db', type({ port: 'number' })).port, true);

  is<number>()(live.port, true);
  // @ts-expect-error It is read-only.
  live.port = 1;
}

declare class Limits {
  maxItems: number;
  allows(count: number): boolean;
}
class LiveLimits extends NacosProperties('limits', Limits) {}

export function providers(limits: LiveLimits) {
  is<boolean>()(limits.allows(limits.maxItems), true);
  refreshable({
    provide: 'url',
    prefix: 'db',
    schema: db,
    create: async ({ port }) => (is<number>()(port, true), new URL(`pg://db:${port}`)),
    dispose: (url) => is<URL>()(url, true),
  });
  refreshable({
    provide: 'max',
    prefix: 'limits',
    schema: Limits,
    create: ({ maxItems }) => is<number>()(maxItems, true),
  });
}

export async function starts() {
  is<number>()((await NacosClient.start({ config: { schema } })).config.get('db.port'), true);
  is<ConfigManager<Limits>>()((await NacosClient.start({ config: { schema: Limits } })).config, true);
}
