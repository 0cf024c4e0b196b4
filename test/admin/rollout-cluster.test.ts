import { expect, it, jest } from '@jest/globals';
import { toAcknowledgementService } from '../../lib/transport/protocol/acknowledgement.js';
import { startNacos } from '../support/app.js';
import { eventually } from '../support/wait.js';
import { DOCUMENT, GOOD, OLD, startClient, startFleet } from './fleet.js';

it('rolls out through a load balancer that also asks a node that lags', async () => {
  const nacos = await startNacos({ timings: { listCacheMs: 20 } });
  await nacos.publish(DOCUMENT, OLD);
  const options = { serverAddr: nacos.serverAddr };
  const { limits } = await startFleet(options, 2);
  const { admin, parts } = await startClient({ ...options, transport: 'http' });
  const { naming } = parts.transport;
  const query = naming.query.bind(naming);
  const oldList = await query(toAcknowledgementService((await admin.getDocument(DOCUMENT))!));
  expect(oldList).toHaveLength(2);
  let queries = 0;
  jest.spyOn(naming, 'query').mockImplementation(async (service) => (queries++ % 2 ? oldList : query(service)));

  expect(await admin.rollout(DOCUMENT, GOOD, { bakeMs: 0 })).toMatchObject({ outcome: 'promoted' });
  await eventually(() => expect(limits()).toEqual([2, 2]));
});
