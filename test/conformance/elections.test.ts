import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import { LeaderElection } from '../../lib/index.js';
import { LEASE_GROUP } from '../../lib/transport/protocol/names.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { connect, differs, transportsAndDouble, unique } from './target.js';

/** So long that a test which passes cannot have waited for a lease to run out. */
const LONG = { leaseMs: 600_000 };

describe.each(transportsAndDouble)('elections over %s', (transport) => {
  async function contenders(count: number) {
    const name = unique('lease');
    const { config } = await connect(transport);
    cleanup(() => config.removeConfig(`election.${name}`, { group: LEASE_GROUP }));
    cleanup(() => config.removeConfig(`lock.${name}`, { group: LEASE_GROUP }));
    const apps = await Promise.all(Array.from({ length: count }, () => connect(transport)));
    return { name, config, apps: apps.map(({ app }) => ({ app, elections: app.get(LeaderElection) })) };
  }

  if (differs('ignores casMd5', transport) || differs('hides a lost casMd5', transport)) {
    it('refuses a server that ignores casMd5, and writes no lease', async () => {
      const { name, config, apps } = await contenders(1);
      const refusal = { code: 'NOT_SUPPORTED', message: expect.stringContaining('need a server that obeys casMd5') };
      await expect(apps[0].elections.join(name)).rejects.toMatchObject(refusal);
      await expect(apps[0].elections.withLock(name, () => 'ran')).rejects.toMatchObject(refusal);
      expect(await config.getConfig(`election.${name}`, { group: LEASE_GROUP })).toBeUndefined();
    });
    return;
  }

  it('elects one of those that start together, and hands over at each close with a higher term', async () => {
    const { name, apps } = await contenders(3);
    let members = await Promise.all(
      apps.map(async ({ app, elections }) => ({ app, election: await elections.join(name, LONG) })),
    );
    let lastTerm = 0;
    while (members.length > 0) {
      await eventually(() => members.some(({ election }) => election.isLeader));
      const [leader, ...others] = members.filter(({ election }) => election.isLeader);
      expect(others).toEqual([]);
      expect(leader.election.term).toBeGreaterThan(lastTerm);
      lastTerm = leader.election.term!;
      await leader.app.close();
      members = members.filter((member) => member !== leader);
    }
  });

  it('gives a lock to one at a time, in the order of the terms', async () => {
    const { name, apps } = await contenders(3);
    const terms: number[] = [];
    let count = 0;
    const increment = async ({ term }: { term: number }) => {
      const before = count;
      terms.push(term);
      await delay(10);
      count = before + 1;
    };
    await Promise.all([...apps, ...apps].map(({ elections }) => elections.withLock(name, increment, LONG)));
    expect(count).toBe(6);
    expect(terms).toEqual([...new Set(terms)].toSorted((a, b) => a - b));
  });

  (differs('lets no lease run out', transport) ? it.skip : it)(
    'takes over from a silent holder after its whole lease, and no sooner',
    async () => {
      const { name, config, apps } = await contenders(1);
      const silent = { holder: 'gone', term: 2 ** 50, leaseMs: 1000 };
      await config.publishConfig(`lock.${name}`, JSON.stringify(silent), { group: LEASE_GROUP });
      const startedAt = performance.now();
      const won = await apps[0].elections.withLock(name, ({ term }) => ({ term, at: performance.now() }), LONG);
      expect(won.term).toBe(silent.term + 1);
      expect(won.at - startedAt).toBeGreaterThanOrEqual(silent.leaseMs);
    },
  );
});
