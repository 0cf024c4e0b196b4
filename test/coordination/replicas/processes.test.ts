import { expect, it } from '@jest/globals';
import { startChild } from '../../support/child.js';
import { eventually } from '../../support/wait.js';
import { freeAddresses, KEYS, optionsOf, portIn } from './helpers.js';

const [REPORT_MS, EXPIRY_MS] = [300, 900];

async function argumentsOf(address: string, members: string[]) {
  const options = await optionsOf({ members }, { intervals: { reportMs: REPORT_MS } });
  return { args: [String(portIn(address)), JSON.stringify(options)] };
}

/** Waits until these replicas name the same owners, are just those owners, and each claims just its own keys. */
function agreement(addresses: string[]) {
  return eventually(async () => {
    const replies = await Promise.all(addresses.map((address) => fetch(`http://${address}/keys`)));
    const views = (await Promise.all(replies.map((reply) => reply.json()))) as { owners: number[]; owned: string[] }[];
    const { owners } = views[0];
    expect(new Set(owners)).toEqual(new Set(addresses.map(portIn)));
    const ownedAt = (address: string) => KEYS.filter((_, index) => owners[index] === portIn(address));
    expect(views).toEqual(addresses.map((address) => ({ owners, owned: ownedAt(address) })));
    return owners;
  });
}

it('three processes share 1,000 keys, take over from one that is killed, and let it rejoin', async () => {
  const members = await freeAddresses(3);
  const start = async (address: string) => {
    const child = startChild('test/apps/replica-app.ts', await argumentsOf(address, members));
    await child.printed(/listening/);
    return child;
  };
  const [victim, ...survivors] = await Promise.all(members.map(start));
  const before = await agreement(members);

  victim.process.kill('SIGKILL');
  await agreement(members.slice(1));
  const expiry = new RegExp(`${members[0]} has been silent for (\\d+) ms, or (\\d+) ticks`, 'g');
  for (const survivor of survivors) {
    await eventually(() => {
      const [, silentMs, ticks] = [...survivor.output.matchAll(expiry)].at(-1) ?? [];
      // The two clocks round differently.
      expect(Number(silentMs)).toBeGreaterThan(EXPIRY_MS - 5);
      // In ticks, since a busy machine fires them late. The app counts them on a second timer, which may be one ahead.
      expect(Number(ticks)).toBeLessThanOrEqual(EXPIRY_MS / REPORT_MS + 2);
    });
  }

  await start(members[0]);
  expect(await agreement(members)).toEqual(before);
});

it('a worker of a Node cluster refuses the option', async () => {
  const members = await freeAddresses(1);
  const child = startChild('test/apps/replica-cluster.ts', await argumentsOf(members[0], members));

  await child.printed(/replicas cannot be used in a worker of a Node or pm2 cluster/);
  expect((await child.exited).code).toBe(1);
});
