import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import fc from 'fast-check';
import { BehaviorSubject, Subject } from 'rxjs';
import { CoalescedTask } from '../../lib/common/coalesced-task.js';
import type { ConnectionState } from '../../lib/common/connection.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { ProblemRegistry } from '../../lib/common/problems.js';
import { Reconciler } from '../../lib/common/reconciler.js';
import { RecordingLog } from '../support/recording-log.js';

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] }));
afterEach(() => void jest.useRealTimers());

/** A server that holds a number for each key, and forgets them with the session. */
function createWorld() {
  const log = new RecordingLog();
  const problems = new ProblemRegistry(log);
  const states = new BehaviorSubject<ConnectionState>({ state: 'connected', since: new Date() });
  const opened = new Subject<void>();
  const connection = {
    name: 'test',
    roles: [],
    sessionCount: 1,
    state$: states,
    opened$: opened,
    get state() {
      return states.value;
    },
  };
  const [wanted, held, running] = [new Map<number, number>(), new Map<number, number>(), new Set<number>()];
  const seen = { requests: 0, overlaps: 0, mostInFlight: 0, answer: undefined as NacosError | undefined };
  const reconciler = new Reconciler<number>(problems, {
    connection,
    sessionKeys: () => wanted.keys(),
    problemOf: (key, { message }) => ({ kind: 'registration', reason: `${key}: ${message}` }),
    async apply(key) {
      const [value, session] = [wanted.get(key), connection.sessionCount];
      const wasConnected = states.value.state === 'connected';
      seen.requests++;
      if (running.has(key)) seen.overlaps++;
      seen.mostInFlight = Math.max(seen.mostInFlight, running.add(key).size);
      await new Promise((resolve) => setTimeout(resolve, 10));
      running.delete(key);
      const isLost = states.value.state !== 'connected' || (wasConnected && session !== connection.sessionCount);
      if (isLost) throw new NacosError('UNAVAILABLE', 'down');
      if (seen.answer) throw seen.answer;
      if (value === undefined) held.delete(key);
      else held.set(key, value);
    },
  });
  const disconnect = () => {
    if (states.value.state !== 'connected') return;
    held.clear();
    for (const state of ['connecting', 'disconnected'] as const)
      states.next({ state, since: new Date(), reason: 'lost' });
  };
  const reconnect = () => {
    if (states.value.state === 'connected') return;
    connection.sessionCount++;
    states.next({ state: 'connected', since: new Date() });
    opened.next();
  };
  return { log, problems, wanted, held, seen, reconciler, disconnect, reconnect };
}

const step = fc.record({
  kind: fc.constantFrom('want', 'want', 'want many', 'drop', 'disconnect', 'reconnect', 'reject', 'fail', 'accept'),
  key: fc.nat(3),
  isAwaited: fc.boolean(),
  pauseMs: fc.constantFrom(0, 0, 5, 10, 200),
});

it('brings the server in line after any faults, and until then each difference is pending or a problem', async () => {
  const property = fc.asyncProperty(fc.array(step, { maxLength: 25 }), async (steps) => {
    const { problems, wanted, held, seen, reconciler, disconnect, reconnect } = createWorld();
    let [value, unsettledCalls] = [0, 0];
    for (const { kind, key, isAwaited, pauseMs } of steps) {
      const keys = kind === 'want many' ? [...Array(40).keys()] : kind === 'want' || kind === 'drop' ? [key] : [];
      for (const each of keys) {
        if (kind === 'drop') wanted.delete(each);
        else wanted.set(each, ++value);
        if (!isAwaited) reconciler.schedule(each);
        else void Promise.allSettled([(unsettledCalls++, reconciler.run(each))]).then(() => unsettledCalls--);
      }
      if (kind === 'disconnect') disconnect();
      if (kind === 'reconnect') reconnect();
      if (kind === 'reject') seen.answer = new NacosError('FORBIDDEN', 'no');
      if (kind === 'fail') seen.answer = new NacosError('SERVER_ERROR', 'oops');
      if (kind === 'accept') seen.answer = undefined;
      await jest.advanceTimersByTimeAsync(pauseMs);
      const differing = [...wanted.keys(), ...held.keys()].filter((each) => wanted.get(each) !== held.get(each));
      expect(differing.filter((each) => !reconciler.isPending(each))).toEqual([]);
      if (pauseMs === 200 && differing.length > 0) expect(problems.count('registration')).toBeGreaterThan(0);
    }
    seen.answer = undefined;
    reconnect();
    await jest.advanceTimersByTimeAsync(31_000);
    expect(held).toEqual(wanted);
    expect([seen.overlaps, unsettledCalls, jest.getTimerCount(), problems.list().length]).toEqual([0, 0, 0, 0]);
    expect(seen.mostInFlight).toBeLessThanOrEqual(32);
  });
  await fc.assert(property, { seed: 20_270_101, numRuns: 60 });
});

const call = fc.record({
  method: fc.constantFrom('schedule', 'run', 'cancel'),
  key: fc.nat(2),
  answer: fc.constantFrom('done', 'repeat', 'FORBIDDEN', 'SERVER_ERROR', 'CLOSED'),
  pauseMs: fc.constantFrom(0, 5, 10, 200),
});

it('answers each caller by a run that began after its call, and leaves nothing behind when it closes', async () => {
  const property = fc.asyncProperty(fc.array(call, { maxLength: 30 }), async (calls) => {
    const problems = new ProblemRegistry(new RecordingLog());
    const [started, ended] = [Array(3).fill(0), Array(3).fill(0)];
    const seen = { overlaps: 0, early: 0, waiting: 0, answer: 'done' as (typeof calls)[number]['answer'] };
    const reconciler = new Reconciler<number>(problems, {
      isUrgent: (key) => key === 0,
      problemOf: (key) => ({ kind: 'registration', reason: `${key}` }),
      async apply(key) {
        if (started[key]++ !== ended[key]) seen.overlaps++;
        await new Promise((resolve) => setTimeout(resolve, 10));
        ended[key]++;
        if (seen.answer !== 'done' && seen.answer !== 'repeat') throw new NacosError(seen.answer, 'no');
        return seen.answer === 'repeat' ? 50 : undefined;
      },
    });
    for (const { method, key, answer, pauseMs } of calls) {
      seen.answer = answer;
      const before = started[key];
      const outcome = reconciler[method](key);
      if (outcome) seen.waiting++;
      void outcome?.then(() => ended[key] <= before && seen.early++, String).then(() => seen.waiting--);
      await jest.advanceTimersByTimeAsync(pauseMs);
      expect(problems.count('registration')).toBe([0, 1, 2].filter((each) => reconciler.failureOf(each)).length);
    }
    reconciler.close();
    const startedAtClose = [...started];
    await jest.advanceTimersByTimeAsync(10);
    expect(started).toEqual(startedAtClose);
    expect([seen.overlaps, seen.early, seen.waiting, jest.getTimerCount(), problems.list()]).toEqual([0, 0, 0, 0, []]);
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: 100 });
});

it.each([
  ['FORBIDDEN', 8, 25],
  ['SERVER_ERROR', 20, 45],
] as const)('asks again after %s between %d and %d times in a minute, and logs once', async (code, fewest, most) => {
  const { log, wanted, seen, reconciler } = createWorld();
  seen.answer = new NacosError(code, 'no');
  wanted.set(1, 1);
  reconciler.schedule(1);
  await jest.advanceTimersByTimeAsync(60_000);
  expect(seen.requests).toBeGreaterThanOrEqual(fewest);
  expect(seen.requests).toBeLessThanOrEqual(most);
  expect(log.lines()).toEqual(['1: no']);
  reconciler.close();
  expect(jest.getTimerCount()).toBe(0);
});

it('lists five problems of a kind, counts the rest, and logs a bounded number', () => {
  const log = new RecordingLog();
  const problems = new ProblemRegistry(log);
  for (let index = 0; index < 1000; index++) problems.report(index, { kind: 'stale-config', reason: `${index}.` });
  problems.report('link', { kind: 'connection', reason: 'Down.' });
  const reasons = ['Down.', '0.', '1.', '2.', '3.', '4.', 'And 995 more of this kind.'];
  expect(problems.list().map(({ reason }) => reason)).toEqual(reasons);
  expect(log.lines()).toHaveLength(21);
});

it('runs a coalesced task once more for all requests that came during a run', async () => {
  let runs = 0;
  const task = new CoalescedTask(() => new Promise((resolve) => (runs++, setTimeout(resolve, 10))));
  const runsSeen = Promise.all([1, 2, 3].map(() => task.run().then(() => runs)));
  await jest.advanceTimersByTimeAsync(50);
  expect((await runsSeen).slice(1)).toEqual([2, 2]);
  expect(runs).toBe(2);
});
