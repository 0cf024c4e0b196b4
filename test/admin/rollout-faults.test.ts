import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { forEachConcurrently } from '../../lib/common/concurrently.js';
import { type NacosClient, NacosError, type RolloutResult } from '../../lib/index.js';
import { toAcknowledgementService } from '../../lib/transport/protocol/acknowledgement.js';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { ownerAt } from '../../tools/memory/registry.js';
import { RestartableNacos } from '../soak/restartable-nacos.js';
import { TRANSPORTS } from '../support/app.js';
import { eventually } from '../support/wait.js';
import { BAD, crash, DOCUMENT, GOOD, OLD, startClient, startFleet } from './fleet.js';

const SEED = Number(process.env.SEED ?? 1);
const STEPS = { steps: [1, '50%'], bakeMs: 150, check: () => true };
// On a busy machine, short limits would drop apps that live. So the test itself drops a dead one, after `EXPIRY_MS`.
const TIMINGS = { listCacheMs: 30, beatTimeoutMs: 300_000, beatExpiryMs: 300_000, ackWaitMs: 300_000 };
const EXPIRY_MS = 3000;

type Victim = 'the command' | 'an app' | 'Nacos';

const luck = fc.record({
  transport: fc.constantFrom(...TRANSPORTS),
  member: fc.nat(2),
  /** So that some faults come in the middle of the next request. */
  afterMs: fc.constantFrom(0, 0, 1, 3, 10),
  downMs: fc.constantFrom(0, 300, 2500),
});

/** A point is the start of a phase, or the end of any request but a look at the acknowledgements. */
function rollOut(operator: NacosClient, text: string, timeoutMs: number, atPoint: (name: string) => void) {
  operator.parts.transport.requests$.subscribe(({ operation }) => operation === 'naming.query' || atPoint(operation));
  let last = '';
  const onProgress = ({ step, phase }) => last !== `${step} ${phase}` && atPoint((last = `${step} ${phase}`));
  return operator.admin.rollout(DOCUMENT, text, { ...STEPS, timeoutMs, onProgress });
}

async function startWorld(transport: (typeof TRANSPORTS)[number]) {
  const nacos = await RestartableNacos.start(TIMINGS);
  await nacos.write(DOCUMENT, OLD);
  const { proxy, ...account } = await nacos.admit();
  const options = { serverAddr: proxy.serverAddr, ...account, transport };
  const findBeta = () => nacos['server']['state'].documents.gray['variants'].size;
  const expire = (address: string) => {
    const service = toAcknowledgementService({ dataId: DOCUMENT, group: 'DEFAULT_GROUP', namespace: 'public' });
    const instance = nacos.instances(service.name, service.group).find(({ metadata }) => metadata.address === address);
    if (instance) nacos['server']['state'].registry.empty(service, ownerAt(instance, true));
  };
  const fleet = await startFleet({ ...options, requestTimeoutMs: 60_000 }, 4);
  return { nacos, findBeta, expire, ...fleet, operator: await startClient(options) };
}

async function runWithFault(
  text: string,
  victim: Victim,
  point: number,
  drawn: typeof luck extends fc.Arbitrary<infer T> ? T : never,
) {
  const { nacos, members, admin, operator, findBeta, expire } = await startWorld(drawn.transport);
  const living = new Set(members);
  const limits = (apps = [...living]) => new Set(apps.map((member) => member.config.get('limit')));
  const faults = {
    'the command': () => crash(operator),
    'an app': async () => {
      crash(members[drawn.member]!);
      living.delete(members[drawn.member]!);
      if (drawn.transport === 'http') await delay(EXPIRY_MS).then(() => expire(`127.0.1.${drawn.member + 1}`));
    },
    Nacos: () => nacos.restart(() => delay(drawn.downMs)),
  };
  let [count, fault]: [number, unknown] = [0, undefined];
  let hasSeenAll = victim !== 'Nacos';
  const first: RolloutResult | undefined = await rollOut(operator, text, 2000, (name) => {
    hasSeenAll ||= name === 'config.publish' && count <= point;
    if (count++ === point) fault = drawn.afterMs ? delay(drawn.afterMs).then(faults[victim]) : faults[victim]();
  }).catch((error) => (expect(error).toBeInstanceOf(NacosError), undefined));

  const base = nacos.contentOf(DOCUMENT);
  // If Nacos restarts before the first list, the command cannot know of an app that is not back yet.
  const isKnown = (member: NacosClient) =>
    hasSeenAll || first!.processes.some(({ address }) => address === `127.0.1.${members.indexOf(member) + 1}`);
  if (first?.outcome === 'promoted') expect([base, limits([...living].filter(isKnown))]).toEqual([GOOD, new Set([2])]);
  else if (first) expect(base).toBe(first.outcome === 'stopped' ? OLD : GOOD);
  else expect(text === GOOD ? [OLD, GOOD] : [OLD]).toContain(base);
  if (first) expect(findBeta()).toBe(0);

  await fault;
  const isConnected = ({ status }: NacosClient) =>
    Object.values(status.summary().connections).every(({ state }) => state === 'connected');
  await eventually(() => [...living].every(isConnected), 60_000);
  // An app that is still on its way back from the first beta would look like one whose second beta was changed.
  await eventually(async () => {
    const reports = await admin.acknowledgements(DOCUMENT);
    const served = reports.map(({ address }) => md5Of(nacos.contentOf(DOCUMENT, { clientIp: address })!));
    expect(reports).toHaveLength(living.size);
    expect(reports.map(({ md5 }) => md5)).toEqual(served);
  }, 60_000);
  const second = await admin.rollout(DOCUMENT, text, STEPS);
  expect(second).toMatchObject(text === GOOD ? { outcome: 'promoted', reason: undefined } : { outcome: 'stopped' });
  expect([nacos.contentOf(DOCUMENT), findBeta()]).toEqual([text === GOOD ? GOOD : OLD, 0]);
  expect(limits()).toEqual(new Set([text === GOOD ? 2 : 1]));
  // Only a first step has met the bad text. The two runs have the same one, if both saw all apps.
  const rejecting = [...living].filter(({ status }) => status.summary().rejectedEdits > 0);
  expect(rejecting.length).toBeLessThanOrEqual(hasSeenAll ? 1 : 2);
  await Promise.all([...members, operator].map((client) => client.close()));
  return first?.outcome ?? 'an error';
}

describe.each([
  ['good', GOOD, 'promoted'],
  ['bad', BAD, 'stopped'],
])(`a rollout of a %s text (seed ${SEED})`, (_name, text, outcome) => {
  it.each<Victim>(['the command', 'an app', 'Nacos'])(
    'tells the truth if %s dies at any point, and a second run ends it',
    async (victim) => {
      const points: string[] = [];
      const { operator } = await startWorld('grpc');
      expect(await rollOut(operator, text, 60_000, (name) => points.push(name))).toMatchObject({ outcome });
      expect(points).toEqual(expect.arrayContaining(['config.publish', '1 apply', 'config.stopGray']));

      const draws = fc.sample(luck, { seed: SEED, numRuns: points.length });
      const endings = new Set<string>();
      await forEachConcurrently([...points.keys()], 6, async (point) => {
        const ending = await runWithFault(text, victim, point, draws[point]!).catch((error) => {
          error.message = `After ${points[point]} (point ${point}), with ${JSON.stringify(draws[point])}: ${error.message}`;
          throw error;
        });
        endings.add(ending);
      });
      expect(endings).toContain(victim === 'an app' ? 'stopped' : 'an error');
    },
    300_000,
  );
});
