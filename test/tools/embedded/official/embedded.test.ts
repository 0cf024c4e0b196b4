import { expect, it } from '@jest/globals';
import { ADMIN, startServer } from '../helpers.js';
import { comparableSteps, type Differences } from './compare.js';
import { playGrpc } from './grpc-steps.js';
import { playHttp } from './http-steps.js';
import { NAMESPACE, READER, readRecording, Transcript } from './transcript.js';

const DIFFERENCES: Differences = {
  // Nacos 3 has this login too.
  'log in the 3.x way': (recorded, embedded) => expect([recorded.status, embedded.status]).toEqual([404, 200]),
  // These abilities are those of Nacos 3.
  'setup ack': (recorded, embedded) => expect(embedded).toMatchObject(recorded),
  // Nacos also lists its settings.
  'ask for the version': (recorded, embedded) => expect(recorded).toMatchObject(embedded),
  // Nacos prints a Java object after these words.
  'update an unknown service': (recorded, embedded) => {
    for (const reply of [recorded, embedded]) {
      expect(reply).toMatchObject({ status: 400, body: expect.stringMatching(/^service not found, namespace: /) });
    }
  },
};

it.each([
  ['grpc', playGrpc],
  ['http', playHttp],
] as const)('the embedded server answers over %s as official Nacos 2.5.1 did', async (transport, play) => {
  const permissions = [{ namespace: NAMESPACE, group: 'DEFAULT_GROUP', access: 'r' } as const];
  const server = await startServer({
    auth: { ...ADMIN, users: [{ ...READER, permissions }] },
    timings: { detectionIdleMs: 300 },
  });
  const target = { serverAddr: server.serverAddr, admin: ADMIN, resetConnection: () => server.resetConnections() };
  const { embedded, recorded } = comparableSteps(
    await play(new Transcript(target)),
    readRecording(transport),
    DIFFERENCES,
  );
  expect(embedded).toEqual(recorded);
});
