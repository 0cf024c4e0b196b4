import { describe, expect, it } from '@jest/globals';
import { NacosStatus, type ReplicaManager } from '../../../lib/index.js';
import { startNacos, TRANSPORTS } from '../../support/app.js';
import { FaultProxy } from '../../support/fault-proxy.js';
import { eventually } from '../../support/wait.js';
import { freeAddresses, healthyOf, KEYS, ownedBy, startReplica } from './helpers.js';

type Replica = Awaited<ReturnType<typeof startReplica>>;

/** Waits until each key has one owner, and all agree that the owners are these. */
function agreement(apps: { replicas: ReplicaManager }[], owners: string[]) {
  return eventually(() => {
    expect(apps.map(({ replicas }) => healthyOf(replicas))).toEqual(apps.map(() => owners));
    expect(apps.flatMap(({ replicas }) => ownedBy(replicas)).sort()).toEqual(KEYS.toSorted());
  });
}

function problemsOf({ app }: Replica) {
  const { problems } = app.get(NacosStatus).summary();
  return problems.filter(({ kind }) => kind === 'replicas').map(({ reason }) => reason);
}

describe.each(TRANSPORTS)('a replica that loses only its link to Nacos, over %s', (transport) => {
  it('gives up its keys, even when the peers that it knows are gone, until the link is back', async () => {
    const nacos = await startNacos({ timings: { beatIntervalMs: 300, beatTimeoutMs: 1500, beatExpiryMs: 1500 } });
    const proxy = await FaultProxy.start(nacos);
    const members = await freeAddresses(4);
    const start = (address: string, { serverAddr }: { serverAddr: string }) =>
      startReplica(
        address,
        { members: { service: 'orders' }, expiryMs: 1500 },
        {
          serverAddr,
          transport,
          appName: 'orders',
          naming: { register: true, drainMs: 0 },
          intervals: { servicePollMs: 300, beatMs: 300, reportMs: 400 },
        },
      );
    const [cutOff, ...peers] = await Promise.all(
      [proxy, nacos, nacos].map((server, index) => start(members[index], server)),
    );
    await agreement([cutOff, ...peers], members.slice(0, 3));

    await proxy.refuse();
    await agreement([cutOff, ...peers], members.slice(1, 3));
    await eventually(() => expect(problemsOf(cutOff).join()).toContain('does not have it among its members'));

    const successor = await start(members[3], nacos);
    await Promise.all(peers.map(({ app }) => app.close()));
    await eventually(() => expect(healthyOf(cutOff.replicas)).toEqual([]));
    await eventually(() => expect(ownedBy(successor.replicas)).toEqual(KEYS));
    expect(ownedBy(cutOff.replicas)).toEqual([]);

    await proxy.restore();
    await agreement([cutOff, successor], [members[0], members[3]]);
    expect(problemsOf(cutOff).join()).not.toContain('does not have it among its members');
  });
});

describe('while a longer list rolls out', () => {
  it('the added replica waits until every peer lists it, and needs no tick to join', async () => {
    const members = await freeAddresses(3);
    const before = members.slice(0, 2);
    const old = await startReplica(members[0], { members: before });
    const updated = await startReplica(members[1], { members });
    const added = await startReplica(members[2], { members });
    await eventually(() => expect(problemsOf(added)).toEqual([expect.stringContaining(`replica ${members[0]} does`)]));
    await agreement([old, updated, added], before);

    await old.app.close();
    await agreement([await startReplica(members[0], { members }), updated, added], members);
  });

  it('the added replica takes over if the peer that left it out is gone', async () => {
    const members = await freeAddresses(2);
    const old = await startReplica(members[0], { members: members[0] });
    const added = await startReplica(members[1], { members, expiryMs: 1200 }, { intervals: { reportMs: 200 } });
    await agreement([old, added], [members[0]]);

    await old.app.close();
    await agreement([added], [members[1]]);
    await eventually(() => expect(problemsOf(added)).toEqual([expect.stringContaining('did not take our report')]));
  });
});
