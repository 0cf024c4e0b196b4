import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { z } from 'zod';
import { ConfigManager, NacosValue } from '../../lib/index.js';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';
import { nacosWith, startOrders } from './support.js';

// `orders.yaml` has a bound `size`, a `password` that a factory keeps, and a `limit` that only requests read.
// The optional `keys.yaml` has keys that come and go.

interface Own {
  size: number | 'many';
  password: string;
  limit?: number;
  isBroken?: boolean;
}

class Pool {
  @NacosValue('size') readonly size!: number;
}

const factory = { provide: 'password', inject: [ConfigManager], useFactory: (c: ConfigManager) => c.get('password') };
const keysSchema = z.record(z.string(), z.number());
const isGood = ({ size, isBroken }: Own) => size !== 'many' && !isBroken;
const toText = (own: Own) => (own.isBroken ? 'size: [' : '') + JSON.stringify(own);

/** Each replica serves other requests. A read may fail only for a key that is absent. */
const TRAFFIC: ((config: ConfigManager) => void)[] = [
  (config) => {
    for (const name of ['alice', 'bob']) {
      const read = () => config.getOrThrow(`keys.${name}`);
      if (config.get(`keys.${name}`) === undefined) expect(read).toThrow('has no value');
      else expect(typeof read()).toBe('number');
    }
  },
  (config) => {
    expect(typeof config.getNumber('limit', 0)).toBe('number');
    if (config.get('keys')) expect(config.read('keys', keysSchema)).toEqual(config.get('keys'));
  },
  () => {},
];

const replicaIndex = fc.nat(2);
const own = fc.record({
  size: fc.nat(9),
  password: fc.constantFrom('a', 'b'),
  limit: fc.option(fc.nat(9), { nil: undefined, freq: 2 }),
});
const step = fc.oneof(
  fc.record({ own }),
  fc.record({ own: own.chain((good) => fc.constantFrom<Own>({ ...good, size: 'many' }, { ...good, isBroken: true })) }),
  fc.record({
    keys: fc.option(fc.dictionary(fc.constantFrom('alice', 'bob'), fc.nat(9), { minKeys: 1, noNullPrototype: true }), {
      freq: 3,
    }),
  }),
  fc.record({ restart: replicaIndex }),
  fc.record({ toggleOutage: replicaIndex }),
);

test.each([1, 2, 3])(
  'three replicas take every good edit, and their status tells what they hold (seed %d)',
  async (seed) => {
    const first: Own = { size: 1, password: 'a' };
    const server = { own: first, keys: null as Record<string, number> | null };
    const nacos = await nacosWith({ 'orders.yaml': toText(first) });

    const startReplica = async (index: number) => {
      const proxy = await FaultProxy.start(nacos);
      const config = { imports: [{ dataId: 'keys.yaml', optional: true }] };
      const options = {
        serverAddr: proxy.serverAddr,
        cacheDir: tempDir(),
        config,
        transport: index === 1 ? 'http' : 'grpc',
      } as const;
      // In an outage, this ends the wait for Nacos.
      const start = (startupTimeoutMs = 30_000) =>
        startOrders({ ...options, startupTimeoutMs }, { providers: [Pool, factory] });
      const model = { own: first, keys: server.keys, keptPassword: first.password, isCutOff: false };
      return { proxy, start, model, run: await start() };
    };
    const replicas = await Promise.all([0, 1, 2].map(startReplica));

    const check = ({ model, run }: (typeof replicas)[number]) => {
      const { config, app, status, statusOf } = run;
      expect(config.get('')).toEqual({ ...model.own, keys: model.keys ?? undefined });
      expect([app.get(Pool).size, app.get('password')]).toEqual([model.own.size, model.keptPassword]);
      expect(statusOf('orders.yaml').md5).toBe(md5Of(toText(model.own)));
      const kinds = status.summary().problems.map(({ kind }) => kind);
      const needsRestart = model.own.password !== model.keptPassword;
      expect(kinds.includes('restart-needed')).toBe(needsRestart);
      if (model.isCutOff) return expect(kinds).toContain('connection');
      const isRejected = !isGood(server.own);
      expect(kinds.filter((kind) => kind !== 'restart-needed')).toEqual(isRejected ? ['rejected-edit'] : []);
      expect(run.parts.layers.inNacos.at(-1)!.outcome).toMatchObject({
        md5: md5Of(toText(server.own)),
        state: isRejected ? 'rejected' : needsRestart ? 'restart-needed' : 'applied',
      });
    };

    for (const next of fc.sample(step, { seed, numRuns: 30 })) {
      if ('own' in next) {
        server.own = next.own;
        await nacos.publish('orders.yaml', toText(next.own));
      } else if ('keys' in next) {
        server.keys = next.keys;
        await (next.keys ? nacos.publish('keys.yaml', JSON.stringify({ keys: next.keys })) : nacos.remove('keys.yaml'));
      } else if ('restart' in next) {
        const replica = replicas[next.restart]!;
        await replica.run.app.close();
        replica.run = await replica.start(replica.model.isCutOff ? 100 : undefined);
        replica.model.keptPassword = replica.model.own.password;
      } else {
        const { model, proxy } = replicas[next.toggleOutage]!;
        model.isCutOff = !model.isCutOff;
        await (model.isCutOff ? proxy.refuse() : proxy.restore());
      }
      for (const [index, replica] of replicas.entries()) {
        const { model } = replica;
        if (!model.isCutOff) Object.assign(model, { keys: server.keys }, isGood(server.own) && { own: server.own });
        await eventually(() => check(replica));
        TRAFFIC[index]!(replica.run.config);
      }
    }
  },
);
