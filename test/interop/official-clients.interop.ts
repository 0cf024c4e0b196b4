import { describe, expect, it } from '@jest/globals';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { EmbeddedNacosOptions } from '../../tools/embedded/index.js';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { startApp, startNacos } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { collect, eventually } from '../support/wait.js';
import { JAVA_CLIENTS, NODE_CLIENT, startDriver, type OfficialClient } from './drivers.js';

const auth = { username: 'nacos', password: 'interop-pw' };
const TEXT = 'title: 早安 🌅\nformula: a+b=c&d%\n';
const BEAT_EXPIRY_MS = 2500;

const at = (port: number, fields = {}) => ({ ip: '127.0.0.1', port, ...fields });
const portsOf = (instances?: readonly { port: number }[]) => instances?.map(({ port }) => port).sort((a, b) => a - b);

async function meet(client: OfficialClient, scope: { namespace?: string } = {}, options: EmbeddedNacosOptions = {}) {
  const timings = { listCacheMs: 200, beatIntervalMs: 200, beatTimeoutMs: 2000, beatExpiryMs: BEAT_EXPIRY_MS };
  const nacos = await startNacos({ auth, timings, ...options });
  const connection = { serverAddr: nacos.serverAddr, ...auth, ...scope };
  return { nacos, nest: await startApp(connection), official: await startDriver(client, connection) };
}

describe.each([...JAVA_CLIENTS, NODE_CLIENT])(
  'the official $name and a Nest app, on the embedded server with auth',
  (client) => {
    it.each([{}, { namespace: 'dev' }])('read, publish and listen to each other’s config in %j', async (scope) => {
      const dir = tempDir();
      const { nacos, nest, official } = await meet(client, scope, { dir });
      const watched = collect(nest.config.watchConfig('theirs.yaml'));
      await eventually(() => expect(watched).toMatchObject({ values: [undefined], error: undefined }));
      expect(await official.run('publish', 'theirs.yaml', TEXT)).toBe(true);
      await eventually(() => expect(watched.values).toEqual([undefined, TEXT]));
      expect(await official.run('remove', 'theirs.yaml')).toBe(true);
      await eventually(() => expect(watched.values).toEqual([undefined, TEXT, undefined]));

      expect(await official.run('get', 'ours.yaml')).toBeNull();
      await official.run('listen', 'ours.yaml');
      await eventually(() => nacos.listenerCount('ours.yaml', scope) === 1);
      await nest.config.publishConfig('ours.yaml', TEXT);
      await eventually(() => expect(official.heard.content.at(-1)).toBe(TEXT));
      expect(await official.run('get', 'ours.yaml')).toBe(TEXT);
      writeFileSync(join(dir, scope.namespace ? 'namespace=dev' : '', 'ours.yaml'), 'saved: in an editor\n');
      await eventually(() => expect(official.heard.content.at(-1)).toBe('saved: in an editor\n'));
      await nest.config.removeConfig('ours.yaml');
      await eventually(() => expect(official.heard.content.at(-1)).toBeNull());
    });

    it('register, find and follow each other’s instances', async () => {
      const { nest, official } = await meet(client, { namespace: 'dev' });
      const described = { weight: 2.5, clusterName: 'east', metadata: { zone: '东' } };
      await nest.naming.registerInstance('ours', at(7001, described));
      expect(await official.run('instances', 'ours')).toMatchObject([at(7001, described)]);
      await official.run('subscribe', 'ours');
      await nest.naming.registerInstance('ours', at(7002));
      await eventually(() => expect(portsOf(official.heard.instances.at(-1))).toEqual([7001, 7002]));
      await nest.naming.deregisterInstance('ours', at(7001));
      await eventually(() => expect(portsOf(official.heard.instances.at(-1))).toEqual([7002]));

      const watched = collect(nest.naming.watch('theirs'));
      await official.run('register', 'theirs', at(7003, described));
      await eventually(() => expect(watched.values.at(-1)).toMatchObject([at(7003, { ...described, healthy: true })]));
      await official.run('deregister', 'theirs', at(7003, described));
      await eventually(() => expect(watched.values.at(-1)).toEqual([]));

      await official.run('register', 'database', at(3306, { ephemeral: false }));
      await official.run('register', 'theirs', at(7004));
      // Long enough for an instance whose beats went unheard to expire.
      await delay(2 * BEAT_EXPIRY_MS);
      await eventually(() => expect(watched.values.at(-1)).toMatchObject([at(7004, { healthy: true })]));
      await official.kill();
      await eventually(() => expect(watched.values.at(-1)).toEqual([]));
      expect(await nest.naming.getAllInstances('database')).toMatchObject([at(3306, { ephemeral: false })]);
    });

    it('is refused with a wrong password', async () => {
      const nacos = await startNacos({ auth });
      await nacos.publish('ours.yaml', TEXT);
      const official = await startDriver(client, { serverAddr: nacos.serverAddr, ...auth, password: 'wrong' });
      await expect(official.run('get', 'ours.yaml')).rejects.toThrow(/403/);
      await expect(official.run('register', 'theirs', at(7001))).rejects.toThrow(
        /403|user not found|failed to req API/,
      );
      expect(nacos.instances('theirs')).toEqual([]);
    });
  },
);

describe.each(JAVA_CLIENTS)('the official $name', (client) => {
  it('uses CAS and batches, answers probes, and recovers from a reset and a restart', async () => {
    const options = { dir: tempDir(), timings: { detectionIdleMs: 200 } };
    const { nacos, nest, official } = await meet(client, {}, options);
    await nest.config.publishConfig('app.yaml', 'limit: 1');
    expect(await official.run('publishCas', 'app.yaml', 'limit: 9', md5Of('other'))).toBe(false);
    expect(await official.run('publishCas', 'app.yaml', 'limit: 2', md5Of('limit: 1'))).toBe(true);
    expect(await nest.config.getDocument('app.yaml')).toMatchObject({ content: 'limit: 2', type: 'yaml' });

    await official.run('registerBatch', 'theirs', [at(7001), at(7002), at(7003)]);
    await official.run('deregister', 'theirs', at(7002));
    expect(portsOf(await nest.naming.getAllInstances('theirs'))).toEqual([7001, 7003]);
    expect(await official.run('services')).toEqual(['theirs']);
    await official.run('listen', 'app.yaml');
    await official.run('subscribe', 'ours');

    let round = 2;
    const followsAgain = async (server: typeof nacos) => {
      await server.publish('app.yaml', `limit: ${++round}`);
      await eventually(() => nest.naming.registerInstance('ours', at(7010 + round)));
      await eventually(() => expect(official.heard.content.at(-1)).toBe(`limit: ${round}`), 40_000);
      await eventually(() => expect(portsOf(official.heard.instances.at(-1))).toContain(7010 + round), 40_000);
      await eventually(async () => expect(portsOf(await nest.naming.getAllInstances('theirs'))).toEqual([7001, 7003]));
    };
    await followsAgain(nacos);
    nacos.resetConnections();
    await followsAgain(nacos);
    await nacos.close();
    const restarted = await startNacos({ ...options, auth, port: nacos.port });
    await followsAgain(restarted);
    await eventually(() => expect(portsOf(restarted.instances('theirs'))).toEqual([7001, 7003]));
  });
});
