import { once } from 'node:events';
import { describe, expect, it, jest } from '@jest/globals';
import { deferred } from '../../../lib/common/waiting.js';
import type { LeaseContext } from '../../../lib/index.js';
import { startPrometheus } from '../../client/status/prometheus.js';
import { RESTRICTED, startRestricted } from '../../support/access.js';
import { startNacos, TRANSPORTS } from '../../support/app.js';
import { cleanup } from '../../support/cleanup.js';
import { deadAddress, FaultProxy } from '../../support/fault-proxy.js';
import { collect, eventually } from '../../support/wait.js';
import { IN_LEASE_GROUP, LONG, signalOf, startClient } from './helpers.js';

/** Moves this process's clock on, as if it had been paused. No timer fires. */
function skipAhead(clock: { now(): number }, ms: number) {
  const now = clock.now.bind(clock);
  const spy = jest.spyOn(clock, 'now').mockImplementation(() => now() + ms);
  cleanup(() => spy.mockRestore());
}

describe('an election', () => {
  it.each(TRANSPORTS)('aborts a leader that is cut off before the next one starts, over %s', async (transport) => {
    const nacos = await startNacos();
    const proxy = await FaultProxy.start(nacos);
    const [a, b] = [await startClient(proxy, { transport }), await startClient(nacos, { transport })];
    const first = await a.elections.join('jobs', { leaseMs: 1500 });
    const { signal, term } = (await eventually(() => first.runIfLeader((context) => context) ?? false)) as LeaseContext;
    proxy.silence();
    const second = await b.elections.join('jobs', LONG);
    const abortedAtTakeover: boolean[] = [];
    second.leader$.subscribe((isLeader) => isLeader && abortedAtTakeover.push(signal.aborted));

    await eventually(() => second.isLeader);
    expect(abortedAtTakeover).toEqual([true]);
    expect(signal.reason).toMatchObject({ code: 'LEASE_LOST' });
    expect([first.isLeader, first.term]).toEqual([false, undefined]);
    expect(second.term).toBeGreaterThan(term);

    await proxy.restore({ dropSilent: true });
    await second.leave();
    await eventually(() => first.isLeader);
  });

  it.each([
    ['a pause', performance],
    ['a sleep of the machine', Date],
  ])('is not led after %s, even before a timer has fired', async (_, clock) => {
    const { elections } = await startClient(await startNacos());
    const election = await elections.join('jobs', LONG);
    const [signal, seen] = [signalOf(election), collect(election.leader$)];
    skipAhead(clock, LONG.leaseMs);
    expect([election.isLeader, signal.aborted, seen.values]).toEqual([false, true, [true, false]]);
  });

  it('is shared by the joins of one client, and handed over when the last has left and its work has ended', async () => {
    const nacos = await startNacos();
    const [a, b] = [await startClient(nacos), await startClient(nacos)];
    const [one, two] = [await a.elections.join('jobs', LONG), await a.elections.join('jobs', LONG)];
    const other = await b.elections.join('jobs', LONG);
    expect([one.isLeader, two.term, other.isLeader]).toEqual([true, one.term, false]);

    const seen = collect(one.leader$);
    await one.leave();
    expect([seen.values, seen.completed, two.isLeader]).toEqual([[true, false], true, true]);

    const work = deferred();
    const signal = signalOf(two);
    void two.runIfLeader(() => work.promise);
    await two.leave();
    expect([signal.aborted, two.isLeader, other.isLeader]).toEqual([true, false, false]);
    work.resolve();
    await eventually(() => other.isLeader);
  });

  it('is joined as a follower while Nacos is down, with a problem, and won when it is back', async () => {
    const proxy = await FaultProxy.start(await startNacos());
    const { client, elections } = await startClient(proxy, { requestTimeoutMs: 1000 });
    await proxy.refuse();
    const election = await elections.join('jobs', LONG);
    expect([election.isLeader, client.parts.context.problems.count('election')]).toEqual([false, 1]);
    await proxy.restore();
    await eventually(() => election.isLeader && client.parts.context.problems.count('election') === 0);
  });

  it('shows in the report and the metrics, with its holder, until it is left', async () => {
    const scrape = await startPrometheus();
    const nacos = await startNacos();
    const [a, b] = [await startClient(nacos), await startClient(nacos)];
    const election = await a.elections.join('jobs', LONG);
    await b.elections.join('jobs', LONG);
    const lease = {
      kind: 'election',
      name: 'jobs',
      holder: expect.stringContaining(`:${process.pid}:`),
      term: election.term,
    };
    expect(a.client.status.report().leases).toEqual([{ ...lease, isHolder: true }]);
    expect(b.client.status.report().leases).toEqual([{ ...lease, isHolder: false }]);

    await election.leave();
    expect(a.client.status.report().leases).toEqual([]);
    await eventually(async () =>
      expect(await scrape()).toMatch(/^nacos_election_leader{.*nacos_election="jobs".*} 1$/m),
    );
    const duringLock = await a.elections.withLock('jobs', () => a.client.status.report().leases, LONG);
    expect(duringLock).toMatchObject([{ kind: 'lock', name: 'jobs', isHolder: true }]);
  });

  it.each([
    ['deleted', undefined],
    ['overwritten', 'not a lease'],
  ])('makes a follower wait a whole lease when the document is %s, and the term still rises', async (_, content) => {
    const { client, elections } = await startClient(await startNacos());
    const held = JSON.stringify({ holder: 'another', term: 2 ** 50, ...LONG });
    await client.config.publishConfig('election.jobs', held, IN_LEASE_GROUP);
    const election = await elections.join('jobs', LONG);
    if (content) await client.config.publishConfig('election.jobs', content, IN_LEASE_GROUP);
    else await client.config.removeConfig('election.jobs', IN_LEASE_GROUP);
    const { leases } = elections;
    const lookAgain = () => leases.run(leases.get('election', 'jobs'));
    await lookAgain();
    expect(election.isLeader).toBe(false);
    skipAhead(performance, LONG.leaseMs);
    await lookAgain();
    expect(election.term).toBe(2 ** 50 + 1);
  });
});

describe('a lock', () => {
  it('gives the result or the error of the work, and is free afterwards', async () => {
    const nacos = await startNacos();
    const [a, b] = [await startClient(nacos), await startClient(nacos)];
    const failing = a.elections.withLock('migrate', () => Promise.reject(new Error('failed')), LONG);
    await expect(failing).rejects.toThrow('failed');
    expect(await b.elections.withLock('migrate', () => 7, LONG)).toBe(7);
  });

  it('ends a wait by waitMs, by a signal and by a close, and never runs that work', async () => {
    const nacos = await startNacos();
    const [a, b] = [await startClient(nacos), await startClient(nacos)];
    const [began, end] = [deferred(), deferred()];
    const holding = a.elections.withLock('migrate', () => (began.resolve(), end.promise), { ...LONG, waitMs: 0 });
    await began.promise;
    const work = jest.fn();
    for (const { elections } of [a, b]) {
      await expect(elections.withLock('migrate', work, { waitMs: 0 })).rejects.toMatchObject({ code: 'LOCK_TIMEOUT' });
      const signal = AbortSignal.timeout(20);
      await expect(elections.withLock('migrate', work, { signal })).rejects.toMatchObject({ name: 'TimeoutError' });
    }
    const waiting = b.elections.withLock('migrate', work).catch((error: unknown) => error);
    await b.client.close();
    expect(await waiting).toMatchObject({ code: 'CLOSED' });
    end.resolve();
    await holding;
    expect(work).not.toHaveBeenCalled();
  });

  it('is taken over from a dead holder by a script whose waitMs is shorter than a lease', async () => {
    const nacos = await startNacos();
    const dead = await startClient(nacos);
    const began = deferred<LeaseContext>();
    const work = (context: LeaseContext) => (began.resolve(context), once(context.signal, 'abort'));
    dead.elections.withLock('migrate', work, { leaseMs: 1000 }).catch(() => undefined);
    const { term } = await began.promise;
    dead.client.parts.transport.close();

    const script = await startClient(nacos);
    jest.spyOn(script.client.parts.context.clock, 'timeOfDay').mockImplementation(() => Date.now() + 60_000);
    const startedAt = performance.now();
    expect(await script.elections.withLock('migrate', (next) => next.term, { waitMs: 0 })).toBeGreaterThan(term);
    expect(performance.now() - startedAt).toBeGreaterThanOrEqual(1000);
  });

  it('stays with a live holder that only looks dead, by a wrong clock', async () => {
    const nacos = await startNacos();
    const [a, b] = [await startClient(nacos), await startClient(nacos)];
    const [began, end] = [deferred(), deferred()];
    const holding = a.elections.withLock('migrate', () => (began.resolve(), end.promise), { leaseMs: 6000 });
    await began.promise;
    jest.spyOn(b.client.parts.context.clock, 'timeOfDay').mockImplementation(() => Date.now() + 60_000);
    await expect(b.elections.withLock('migrate', () => 1, { waitMs: 0 })).rejects.toMatchObject({
      code: 'LOCK_TIMEOUT',
    });
    end.resolve();
    await holding;
  });

  it('rejects at once inside its own work, also through another lock, and not beside it or after it', async () => {
    const { elections } = await startClient(await startNacos());
    const lock = <T>(name: string, work: () => T) => elections.withLock(name, work, LONG);
    const again = () => lock('a', () => 'ran');
    await expect(lock('a', again)).rejects.toThrow('The lock "a" was asked for inside its own work');
    await expect(lock('a', () => lock('b', again))).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    expect(await Promise.all([lock('b', again), again(), again()])).toEqual(['ran', 'ran', 'ran']);

    const released = deferred();
    const { later } = await lock('a', () => ({ later: released.promise.then(again) }));
    expect(await lock('b', () => (released.resolve(), later))).toBe('ran');
  });

  it('rejects if the lease ended before the work did', async () => {
    const { elections } = await startClient(await startNacos());
    const paused = elections.withLock('migrate', () => skipAhead(performance, LONG.leaseMs), LONG);
    await expect(paused).rejects.toMatchObject({ code: 'LEASE_LOST' });
  });

  it('aborts its work at a close, and is handed over when that has ended', async () => {
    const nacos = await startNacos();
    const [a, b] = [await startClient(nacos), await startClient(nacos)];
    const began = deferred();
    const work = ({ signal }: LeaseContext) => (began.resolve(), once(signal, 'abort').then(() => 'stopped'));
    const holding = a.elections.withLock('migrate', work, LONG);
    await began.promise;
    await a.client.close();
    expect([await holding, await b.elections.withLock('migrate', () => 'next')]).toEqual(['stopped', 'next']);
  });

  it('gives the outage, and not a timeout, if Nacos could not be asked', async () => {
    const { elections } = await startClient({ serverAddr: await deadAddress() }, { requestTimeoutMs: 100 });
    await expect(elections.withLock('migrate', () => 1, { waitMs: 0 })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });
});

describe('refusals', () => {
  it('finds out that a server ignores casMd5 before it writes a lease', async () => {
    const { client, elections } = await startClient(await startNacos());
    const { config } = client.parts.transport;
    const publish = config.publish.bind(config);
    config.publish = (key, write) => publish(key, { ...write, casMd5: undefined });
    const refusal = { code: 'NOT_SUPPORTED', message: expect.stringContaining('accepted a write with a wrong MD5') };
    await expect(elections.join('jobs')).rejects.toMatchObject(refusal);
    await expect(elections.withLock('jobs', () => 1)).rejects.toMatchObject(refusal);
    expect(await client.config.getConfig('election.jobs', IN_LEASE_GROUP)).toBeUndefined();
    await eventually(() => client.parts.context.problems.count('election') === 0);
  });

  it('rejects for an account that may only read, and for bad arguments', async () => {
    const { elections } = await startClient(await startRestricted('r'), RESTRICTED);
    await expect(elections.join('jobs')).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await expect(elections.withLock('jobs', () => 1)).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await expect(elections.join('a/b')).rejects.toThrow('The name of an election must be text with no');
    await expect(elections.join('jobs', { leaseMs: 15 })).rejects.toThrow('leaseMs must be a number from 1000');
    await expect(elections.withLock('jobs', undefined as never)).rejects.toThrow('must be a function');
  });

  it('never leads and takes no lock with enabled: false, and says why', async () => {
    const { elections, log } = await startClient({ serverAddr: await deadAddress() }, { enabled: false });
    expect((await elections.join('jobs')).isLeader).toBe(false);
    expect(log.text).toContain('never leads the election "jobs"');
    await expect(elections.withLock('jobs', () => 1)).rejects.toMatchObject({ code: 'NOT_SUPPORTED' });
  });
});
