import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { FailureDetector } from '../../../lib/coordination/replicas/failure-detector.js';
import { arrange } from '../../../lib/coordination/replicas/member-source.js';
import { StatusCodec } from '../../../lib/coordination/replicas/replica-status.js';
import { addressOf, parseServers } from '../../../lib/transport/server-list/server.js';
import { eventually } from '../../support/wait.js';
import { freeAddresses, healthyOf, portIn, post, startReplica, statusOf } from './helpers.js';

const RULES = { expiryMs: 45_000, stablePeriodMs: 60_000, threshold: 0.7 };

function detectorOf(addresses: string[]) {
  const clock = { now: 0 };
  const detector = new FailureDetector(RULES, () => clock.now);
  detector.setMembers(addresses);
  const at = (now: number, reporting: string[] = []) => {
    clock.now = now;
    for (const address of reporting) detector.record({ address, weight: 1 });
    detector.check();
    return detector.healthCheck.enabled;
  };
  return { clock, detector, at };
}

describe('ownership', () => {
  // Computed on OpenJDK 17.
  const HASHES = {
    'DEFAULT_GROUP@@order-service': 490904149,
    'DEFAULT_GROUP@@user-service': 49554356,
    'DEFAULT_GROUP@@nacos.test.1': 301437168,
    'DEFAULT_GROUP@@订单服务': 168824216,
    polygenelubricants: 1,
    'job-😀': 1153030797,
  };

  it.each([2, 3, 5])('among %i replicas follows the hash of Nacos', async (size) => {
    const members = await freeAddresses(size);
    const { replicas } = await startReplica(members[0], { members });
    for (const peer of members.slice(1)) await post(members[0], statusOf(peer));
    await eventually(() => expect(healthyOf(replicas)).toEqual(members));

    expect(Object.keys(HASHES).map((key) => replicas.ownerOf(key)?.port)).toEqual(
      Object.values(HASHES).map((hash) => portIn(members[hash % size])),
    );
  });

  it('orders the members by code unit, not by number', () => {
    const sorted = ['10.0.0.10:8848', '10.0.0.1:10000', '10.0.0.1:8848', '10.0.0.2:8848'];

    expect(arrange(parseServers(sorted.toReversed().join()), 80).map(addressOf)).toEqual(sorted);
  });
});

describe('a status', () => {
  it('survives the trip, and no change to its text does', () => {
    const status = fc.record({
      address: fc.constantFrom('10.0.0.1:80', '[::1]:3000', 'orders-0.orders:65535'),
      weight: fc.nat(10_000),
    });
    const handshake = { challenge: 'ours:1', echo: 'theirs:2' };
    const codec = new StatusCodec('secret');
    const property = fc.property(status, fc.nat(), fc.string({ minLength: 1 }), (sent, place, added) => {
      const headers = codec.encode({ ...sent, ...handshake }, 204);
      expect(codec.decode(headers, 204)).toEqual({ ...sent, ...handshake });
      expect([codec.decode(headers, 403), codec.decode(headers, 'request')]).toEqual(['unsigned', 'unsigned']);
      for (const [name, text] of Object.entries(headers)) {
        const cut = place % text.length;
        expect(codec.decode({ ...headers, [name]: text.slice(0, cut) + added + text.slice(cut) }, 204)).toBe(
          'unsigned',
        );
      }
    });
    fc.assert(property, { seed: 4 });
  });
});

describe('the failure detector', () => {
  it.each([
    [2, 3, false],
    [7, 10, false],
    [3, 4, true],
    [1, 3, false],
    [0, 0, false],
  ])('with %i of %i reporting, resumes: %s', (reporting, listed, resumes) => {
    const members = Array.from({ length: listed }, (_, index) => `m${index}`);
    const { at } = detectorOf(members);
    const states = [0, 30_000, 60_000, 60_001].map((now) => at(now, members.slice(0, reporting)));

    expect(states).toEqual([false, false, false, resumes]);
  });

  it('expires a member at 45 s exactly', () => {
    const { detector, at } = detectorOf(['a']);
    const isHealthyAt = (now: number) => (at(now), detector.isHealthy('a'));
    at(0, ['a']);

    expect([44_999, 45_000].map(isHealthyAt)).toEqual([true, false]);
  });

  it('gives, after any history, the verdicts that follow from that history', () => {
    const all = ['a', 'b', 'c', 'd'];
    const address = fc.constantFrom(...all);
    const event = fc.oneof(
      {
        weight: 8,
        arbitrary: fc.record({ wait: fc.constantFrom(1, 14_999, 15_000, 30_000), reporting: fc.constant(all) }),
      },
      {
        weight: 2,
        arbitrary: fc.record({ wait: fc.constantFrom(15_000, 44_999, 45_000), reporting: fc.subarray(all) }),
      },
      fc.record({ from: address, weight: fc.nat(3) }),
      fc.record({ list: fc.subarray(all) }),
      fc.record({ drain: address, by: fc.integer({ min: -3, max: 1 }) }),
      fc.record({ switchedOn: fc.boolean() }),
    );
    const seen = new Set<string>();

    const property = fc.property(fc.array(event, { maxLength: 60, size: 'max' }), (events) => {
      const { clock, detector } = detectorOf(all);
      let [listed, adWeights, switchedOn] = [all, new Map<string, number>(), true];
      let reports: { from: string; at: number; weight: number }[] = [];
      const checks: { at: number; healthy: string; ratio: number }[] = [];
      const report = (from: string, weight: number) => {
        detector.record({ address: from, weight });
        if (listed.includes(from)) reports.push({ from, at: clock.now, weight });
      };

      for (const step of events) {
        if ('wait' in step) {
          clock.now += step.wait;
          for (const from of step.reporting) report(from, 2);
        } else if ('from' in step) report(step.from, step.weight);
        else if ('list' in step) detector.setMembers((listed = step.list));
        else if ('drain' in step) detector.adWeights = adWeights = new Map([[step.drain, step.by]]);
        else detector.switchedOn = switchedOn = step.switchedOn;
        reports = reports.filter(({ from }) => listed.includes(from));
        detector.check();

        const of = (member: string) => reports.filter(({ from }) => from === member);
        const weightOf = (member: string) => of(member).findLast(({ weight }) => weight > 0)?.weight ?? 1;
        const counted = listed.filter((member) => weightOf(member) + (adWeights.get(member) ?? 0) > 0);
        const healthy = counted.filter((member) => {
          const last = of(member).at(-1);
          return last && last.weight > 0 && clock.now - last.at < RULES.expiryMs;
        });
        checks.push({ at: clock.now, healthy: healthy.join(), ratio: healthy.length / counted.length });
        const sinceChange = checks.slice(checks.findLastIndex((check) => check.healthy !== healthy.join()) + 1);
        const resumed = sinceChange.some(({ at, ratio }) => at - sinceChange[0].at > 60_000 && ratio > 0.7);

        expect(all.filter((member) => detector.isHealthy(member))).toEqual(healthy);
        expect(detector.states().map((state) => state.address)).toEqual(listed);
        expect(detector.healthCheck.enabled).toBe(resumed && switchedOn);
        seen.add(`${resumed} ${switchedOn}`);
      }
    });
    fc.assert(property, { seed: 4, numRuns: 100 });
    expect(seen.size).toBe(4);
  });
});
