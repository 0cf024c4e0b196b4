import { describe, expect, it } from '@jest/globals';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { connect, differs, transportsAndDouble, unique } from './target.js';

const at = { ip: '127.0.0.1', port: 7001 };

for (const transport of transportsAndDouble) {
  (differs('has no admin API', transport) ? describe.skip : describe)(`an operator over ${transport}`, () => {
    async function register(metadata: Record<string, string>) {
      const { admin, naming } = await connect(transport);
      const service = unique('edited');
      const expectListed = (...expected: object[]) =>
        eventually(async () =>
          expect(await naming.getAllInstances(service, { subscribe: false })).toEqual(
            expected.map((fields) => expect.objectContaining(fields)),
          ),
        );
      await naming.registerInstance(service, { ...at, metadata });
      await eventually(async () => expect(await admin.listInstances(service)).toHaveLength(1));
      return { admin, naming, service, expectListed };
    }

    it('sets a weight that stays, while the metadata follows what the instance registers', async () => {
      const { admin, naming, service, expectListed } = await register({ rev: '1', old: 'x' });
      await admin.editInstance(service, { ...at, weight: 5 });
      await naming.registerInstance(service, { ...at, weight: 2, metadata: { rev: '2' } });
      await expectListed({ weight: 5, metadata: { rev: '2' } });
    });

    it('adds metadata, which lies over what the instance registers later', async () => {
      const { admin, naming, service, expectListed } = await register({});
      await admin.editInstance(service, { ...at, metadata: { zone: 'b' } });
      await naming.registerInstance(service, { ...at, metadata: { zone: 'a', rev: '2' } });
      await expectListed({ metadata: { zone: 'b', rev: '2' } });
    });

    it('takes an instance offline, also for its next registration, and still lists it', async () => {
      const { admin, naming, service, expectListed } = await register({});
      await admin.editInstance(service, { ...at, enabled: false });
      await expectListed();
      await naming.deregisterInstance(service, at);
      await naming.registerInstance(service, { ...at, metadata: { rev: '2' } });
      const offline = { enabled: false, metadata: { rev: '2' } };
      await eventually(async () => expect(await admin.listInstances(service)).toMatchObject([offline]));
      await expectListed();
    });

    it('reads the history, and rolls back an edit and a deletion', async () => {
      const { admin, config } = await connect(transport);
      const dataId = `${unique('history')}.yaml`;
      cleanup(() => config.removeConfig(dataId));
      for (const content of ['a: 1', 'a: 2']) await config.publishConfig(dataId, content, { description: 'kept' });
      const revisions = await admin.history(dataId);
      expect(revisions.map(({ action }) => action)).toEqual(['updated', 'created']);
      expect(await admin.getRevision(dataId, revisions[0].id)).toMatchObject({ content: 'a: 1' });
      await admin.rollback(dataId);
      expect(await admin.getDocument(dataId)).toMatchObject({ content: 'a: 1', type: 'yaml', description: 'kept' });
      await config.removeConfig(dataId);
      await admin.rollback(dataId);
      expect(await admin.getDocument(dataId)).toMatchObject({ content: 'a: 1', type: 'yaml' });
    });

    it('creates a namespace with a display name', async () => {
      const { admin } = await connect(transport);
      const [id, name] = [unique('ns'), unique('name')];
      await admin.createNamespace(id, { name });
      expect(await admin.listNamespaces()).toContainEqual({ id, name, documentCount: 0 });
    });
  });
}
