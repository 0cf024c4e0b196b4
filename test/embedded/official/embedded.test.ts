import { expect, it } from '@jest/globals';
import { ADMIN, startServer } from '../helpers.js';
import { playGrpc } from './grpc-steps.js';
import { playHttp } from './http-steps.js';
import { NAMESPACE, READER, readRecording, Transcript, type Steps } from './transcript.js';

const VOLATILE_FIELDS = new Set(['connectionId', 'requestId', 'lastRefTime', 'lastModified', 'timestamp', 'tokenTtl']);

/** Where the embedded server differs on purpose, with what is compared instead. */
const DIFFERENCES: Record<string, (recorded: any, embedded: any) => void> = {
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

/** Keeps of volatile fields only their type, and orders what Nacos does not. */
function comparable(step: Steps[string]) {
  return JSON.parse(JSON.stringify(step), function revive(name: string, value: any): any {
    if (VOLATILE_FIELDS.has(name)) return value && typeof value;
    if (name === 'hosts') return value.sort((a: any, b: any) => a.port - b.port);
    if (name === 'body' && /^{.+}$/s.test(value) && typeof value === 'string') return JSON.parse(value, revive);
    // Nacos builds the id before it fills in the default cluster.
    if (name === 'instanceId') return value.replace('#null#', '#DEFAULT#');
    // The media type is compared for documents only. Elsewhere it varies with the Java class that answers.
    if (name === 'headers' && !value['content-md5']) return { ...value, 'content-type': undefined };
    return typeof value === 'string' ? value.replace(/\d{13}_127\.0\.0\.1_\d+/, 'CONNECTION') : value;
  });
}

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
  const [recorded, embedded] = [readRecording(transport), await play(new Transcript(target))].map((steps) =>
    Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, comparable(step)])),
  );
  for (const name of Object.keys(DIFFERENCES).filter((step) => step in recorded)) {
    const part = 'push' in recorded[name] ? 'push' : 'reply';
    DIFFERENCES[name](recorded[name][part], embedded[name][part]);
    delete recorded[name][part];
    delete embedded[name][part];
  }
  expect(embedded).toEqual(recorded);
});
