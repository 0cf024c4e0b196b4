import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { ReplayGuard } from '../../../lib/coordination/replicas/replica-status.js';
import { cleanup } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';
import { freeAddresses, healthyOf, portIn, SECRET, sign, startReplica } from './helpers.js';

const EXPIRY_MS = 45_000;
const PATH = '/nacos-nest/replicas/status';

function replicaHeadersIn(headers: Iterable<[string, unknown]>) {
  return Object.fromEntries([...headers].filter(([name]) => name.startsWith('nacos-'))) as Record<string, string>;
}

const send = (to: string, headers: Record<string, string>) => fetch(`http://${to}${PATH}`, { method: 'POST', headers });

/** Stands at a replica's listed address, passes requests on, and keeps a copy of each. */
async function recordRequests(listed: string, bound: string) {
  const requests: Record<string, string>[] = [];
  const server = createServer((request, response) => {
    requests.push(replicaHeadersIn(Object.entries(request.headers)));
    send(bound, requests.at(-1)!).then(
      (reply) => response.writeHead(reply.status, replicaHeadersIn(reply.headers)).end(),
      () => response.destroy(),
    );
  });
  await once(server.listen(portIn(listed), '127.0.0.1'), 'listening');
  cleanup(() => (server.close(), server.closeAllConnections()));
  return requests;
}

it('recorded reports and goodbyes change nothing, also without their handshake and at a restarted replica', async () => {
  const [self, peer, bound] = await freeAddresses(3);
  const members = [self, peer];
  const requests = await recordRequests(self, bound);
  const first = await startReplica(bound, { members, self });
  const sender = await startReplica(peer, { members });
  await eventually(() => expect(healthyOf(first.replicas)).toEqual(members));
  await sender.app.close();
  await eventually(() => expect(healthyOf(first.replicas)).toEqual([self]));
  const recorded = [...requests];
  const replay = async (weight: RegExp) => {
    const chosen = recorded.filter((headers) => weight.test(headers['nacos-replica-status']));
    expect(chosen.length).toBeGreaterThan(1);
    for (const headers of chosen) {
      const { 'nacos-replica-handshake': _, ...stripped } = headers;
      expect([(await send(bound, headers)).status, (await send(bound, stripped)).status]).toEqual([204, 401]);
    }
  };
  await replay(/#[1-9]\d*$/);
  expect(healthyOf(first.replicas)).toEqual([self]);

  await first.app.close();
  const { replicas } = await startReplica(bound, { members, self });
  await eventually(() => expect(healthyOf(replicas)).toEqual([self]));
  await replay(/#[1-9]\d*$/);
  expect(healthyOf(replicas)).toEqual([self]);

  await startReplica(peer, { members });
  await eventually(() => expect(healthyOf(replicas)).toEqual(members));
  await replay(/#0$/);
  expect(healthyOf(replicas)).toEqual(members);
});

it('a replica that has just started believes no signed report or reply that lacks a handshake', async () => {
  const [self, peer] = await freeAddresses(2);
  const status = `unknown#${peer}#${Date.now()}#1`;
  const headers = { 'nacos-replica-status': status, 'nacos-replica-signature': sign(SECRET, status) };
  const server = createServer((_, response) => response.writeHead(204, headers).end());
  await once(server.listen(portIn(peer), '127.0.0.1'), 'listening');
  cleanup(() => (server.close(), server.closeAllConnections()));
  const { replicas, log } = await startReplica(self, { members: [self, peer] });
  await eventually(() => expect(healthyOf(replicas)).toEqual([self]));
  expect(log.text).toContain('Its reply has no valid handshake');

  expect((await send(self, headers)).status).toBe(401);
  expect(healthyOf(replicas)).toEqual([self]);
});

describe('the replay guard', () => {
  const guardWithClock = () => {
    const clock = { now: 0 };
    return { clock, guard: new ReplayGuard(EXPIRY_MS, () => clock.now) };
  };

  it('accepts just the answers to its own recent challenges, once and in order', () => {
    const step = fc.oneof(
      fc.record({ wait: fc.constantFrom(1, 20_000, EXPIRY_MS) }),
      fc.record({ issue: fc.constantFrom('here', 'elsewhere') }),
      fc.record({ answer: fc.nat(2), address: fc.constantFrom('a', 'b') }),
    );
    const outcomes = new Set<boolean>();
    const property = fc.property(fc.array(step, { maxLength: 50, size: 'max' }), (steps) => {
      const [{ clock, guard }, other] = [guardWithClock(), guardWithClock()];
      const issued: { echo: string; at: number; isOurs: boolean }[] = [];
      const answered = new Map<string, number>();
      for (const one of steps) {
        if ('wait' in one) other.clock.now = clock.now += one.wait;
        else if ('issue' in one) {
          const isOurs = one.issue === 'here';
          issued.push({ echo: (isOurs ? guard : other.guard).newChallenge(), at: clock.now, isOurs });
        } else if (issued.length > one.answer) {
          const index = issued.length - 1 - one.answer;
          const { echo, at, isOurs } = issued[index];
          // Challenges of one instant lie microseconds apart.
          if (clock.now - at === EXPIRY_MS) continue;
          const expected = isOurs && clock.now - at < EXPIRY_MS && index > (answered.get(one.address) ?? -1);
          expect(guard.accept({ address: one.address, weight: 1, challenge: '', echo })).toBe(expected);
          if (expected) answered.set(one.address, index);
          outcomes.add(expected);
        }
      }
    });
    fc.assert(property, { seed: 4 });
    expect(outcomes.size).toBe(2);
  });
});
