import { describe, expect, test } from '@jest/globals';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { forEachConcurrently } from '../../lib/common/concurrently.js';
import { NacosAdmin } from '../../lib/index.js';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { nacosNest } from '../tools/cli/support.js';
import { tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { connect, differs, forCommand, target, transports, unique } from './target.js';

/** A page holds 200. */
const MANY = 203;
const SLOW_MS = 180_000;

async function setUp(transport: 'grpc' | 'http') {
  const client = await connect(transport);
  const env = {
    NACOS_SERVER_ADDR: forCommand.serverAddr,
    NACOS_USERNAME: target.username ?? '',
    NACOS_PASSWORD: target.password ?? '',
    NACOS_TRANSPORT: transport,
  };
  const group = unique('G');
  const command = (line: string, stdin?: string) =>
    nacosNest(`${line} -g ${group} --timeout 30000 --json${forCommand.flags}`, { env, stdin }).then(
      ({ code, jsonLines }) => ({
        code,
        ...Object.assign({}, ...jsonLines()),
      }),
    );
  return { ...client, admin: client.app.get(NacosAdmin), group, command };
}

// Lists go to the HTTP port whatever the transport, so one of them is enough for the large test.
test(
  'a folder of more documents than one page holds is pushed, pulled and pruned',
  async () => {
    const { admin, group, command } = await setUp(transports[0]!);
    const [first, second] = [tempDir(), tempDir()];
    expect(await command('config publish seed.yaml', 'n: 0\n')).toMatchObject({ code: 0 });
    expect(await command(`config pull ${first}`)).toMatchObject({ code: 0 });
    const file = (dir: string, name: string) => join(dir, `group=${group}`, name);
    for (let n = 1; n < MANY; n++) writeFileSync(file(first, `app-${n}.yaml`), `n: ${n}\n`);

    const pushed = await command(`config push ${first}`);
    expect([pushed.error, pushed.documents.length, pushed.unchanged]).toEqual([undefined, MANY - 1, 1]);
    expect(await admin.listDocuments({ group })).toHaveLength(MANY);
    expect(await admin.listDocuments({ group, dataId: 'app-20*' })).toEqual(
      [20, 200, 201, 202].map((n) => ({
        dataId: `app-${n}.yaml`,
        group,
        namespace: 'public',
        type: 'yaml',
        md5: md5Of(`n: ${n}\n`),
      })),
    );

    expect(await command(`config pull ${second}`)).toMatchObject({ code: 0 });
    expect(readdirSync(file(second, ''))).toHaveLength(MANY);
    expect(readFileSync(file(second, 'app-202.yaml'), 'utf8')).toBe('n: 202\n');
    for (let n = 1; n < MANY; n++) rmSync(file(second, `app-${n}.yaml`));
    expect(await command(`config push ${second} --prune`)).toMatchObject({ code: 0, unchanged: 1 });
    expect((await command('config list')).documents).toMatchObject([{ dataId: 'seed.yaml' }]);
  },
  SLOW_MS,
);

describe.each(transports)('over %s', (transport) => {
  const hasAdminApi = !differs('has no admin API', transport);
  const testAdmin = hasAdminApi ? test : test.skip;

  test(
    "pull, edit, diff and push change only the edited document, and never overwrite the server's edit",
    async () => {
      const { admin, config, group, command } = await setUp(transport);
      await config.publishConfig('rules', 'limit: 1\n名: 值\n', { group, type: 'yaml', description: '规则 & more' });
      await config.publishConfig('other.json', '{}', { group });
      const dir = tempDir();
      const file = join(dir, `group=${group}`, 'rules');
      expect(await command(`config pull ${dir}`)).toMatchObject({ code: 0, documents: [{}, {}] });
      expect(await command(`config diff ${dir}`)).toMatchObject({ code: 0, documents: [] });

      writeFileSync(file, '\uFEFFlimit: 2\r\n名: 值\r\n');
      const differences = hasAdminApi ? [{ name: 'limit', before: '1', after: '2' }] : expect.any(Array);
      expect(await command(`config diff ${dir} --values`)).toMatchObject({ code: 7, documents: [{ differences }] });
      expect(await command(`config push ${dir}`)).toMatchObject({ code: 0, unchanged: 1 });
      expect(await admin.getDocument('rules', { group })).toMatchObject({
        content: 'limit: 2\n名: 值\n',
        ...(hasAdminApi && { type: 'yaml', description: '规则 & more' }),
      });
      expect(await command(`config diff ${dir}`)).toMatchObject({ code: 0 });

      await config.publishConfig('rules', 'limit: 3\n', { group });
      writeFileSync(file, 'limit: 4\n');
      expect(await command(`config push ${dir}`)).toMatchObject({ code: 6, documents: [{ action: 'conflict' }] });
      expect((await admin.getDocument('rules', { group }))?.content).toBe('limit: 3\n');
    },
    SLOW_MS,
  );

  test('a write fails if the document has changed, or has appeared, since it was read', async () => {
    const { admin, config, group } = await setUp(transport);
    const { documents } = admin;
    const key = { dataId: 'a.yaml', group, namespace: 'public' };
    await documents.replace(key, { content: 'a: 1', type: 'yaml' }, undefined);
    const before = await documents.read(key);
    await config.publishConfig('a.yaml', 'a: 2', { group });
    const conflict = { code: 'CAS_CONFLICT' };
    await expect(documents.replace(key, { content: 'a: 3', type: 'yaml' }, before)).rejects.toMatchObject(conflict);
    await expect(documents.replace(key, { content: 'a: 3', type: 'yaml' }, undefined)).rejects.toMatchObject(conflict);
    await expect(documents.remove(key, before!)).rejects.toMatchObject(conflict);
    expect((await documents.read(key))?.content).toBe('a: 2');
  });

  (differs('drops encryptedDataKey', transport) ? test.skip : test)(
    'a data key survives a pull, a push and a rollback',
    async () => {
      const { admin, transport: wire, group, command } = await setUp(transport);
      const key = { dataId: 'cipher-test-db', group, namespace: 'public' };
      await wire.config.publish(key, { content: 'AAAA', type: 'text', encryptedDataKey: 'key-1' });
      const dir = tempDir();
      await command(`config pull ${dir}`);
      await wire.config.publish(key, { content: 'BBBB', type: 'text', encryptedDataKey: 'key-2' });
      expect(await command(`config push ${dir} --force`)).toMatchObject({ code: 0 });
      expect(await admin.getDocument(key.dataId, key)).toMatchObject({ content: 'AAAA', encryptedDataKey: 'key-1' });
      await admin.rollback(key.dataId, key);
      expect(await admin.getDocument(key.dataId, key)).toMatchObject({ content: 'BBBB', encryptedDataKey: 'key-2' });
    },
  );

  testAdmin(
    'history lists each change, and a rollback undoes an edit or a deletion',
    async () => {
      const { admin, group, command } = await setUp(transport);
      const content = async () => (await admin.getDocument('a.yaml', { group }))?.content;
      for (const text of ['a: 1', 'a: 2', 'a: 2', 'a: 3']) await command('config publish a.yaml', text);
      const { revisions } = await command('config history a.yaml');
      expect(revisions.map(({ action }: any) => action)).toEqual(['updated', 'updated', 'created']);
      expect(Math.abs(Date.parse(revisions[0].at) - Date.now())).toBeLessThan(24 * 3600_000);
      expect(await command(`config history a.yaml ${revisions[0].id}`)).toMatchObject({ content: 'a: 2' });

      expect(await command('config rollback a.yaml')).toMatchObject({ code: 0, changed: true });
      expect(await content()).toBe('a: 2');
      expect(await command(`config rollback a.yaml ${revisions[2].id}`)).toMatchObject({ code: 0 });
      expect(await command(`config rollback a.yaml ${revisions[2].id}`)).toMatchObject({ changed: false });
      expect(await command('config rollback a.yaml 999999999')).toMatchObject({ code: 5 });

      expect(await command('config delete a.yaml')).toMatchObject({ code: 0 });
      expect(await command('config delete a.yaml')).toMatchObject({ code: 5 });
      expect(await command('config rollback a.yaml')).toMatchObject({ code: 0 });
      expect(await admin.getDocument('a.yaml', { group })).toMatchObject({ content: 'a: 1', type: 'yaml' });
    },
    SLOW_MS,
  );

  test('a namespace that does not exist is an error, until it is created', async () => {
    const { admin, command } = await setUp(transport);
    const [id, dir] = [unique('ns'), join(tempDir(), 'new')];
    const missing = { code: 5, error: { message: expect.stringContaining(id) } };
    expect(await command(`config publish a.yaml -n ${id}`, 'a: 1')).toMatchObject(missing);
    expect(await command(`config pull ${dir} -n ${id}`)).toMatchObject(missing);
    expect(existsSync(dir)).toBe(false);
    expect(await command(`config publish a.yaml -n ${id} --create-namespace`, 'a: 1')).toMatchObject({ code: 0 });
    expect((await admin.listNamespaces()).map((each) => each.id)).toEqual(expect.arrayContaining(['public', id]));
    expect(await admin.listDocuments({ namespace: id })).toMatchObject([{ dataId: 'a.yaml', namespace: id }]);
  });

  const testGray = differs('has no gray releases', transport) ? test.skip : test;
  const promote = `config gray promote a.yaml${differs('has a short history', transport) ? ' --force' : ''}`;

  /** An app that a beta for 127.0.0.9, or a variant for the tag `blue`, reaches. It notes each value that it gets. */
  async function setUpCanary() {
    const tools = await setUp(transport);
    const { config, group } = tools;
    await config.publishConfig('a.yaml', 'n: 1', { group, description: 'kept' });
    await eventually(async () => expect(await config.getConfig('a.yaml', { group })).toBe('n: 1'));
    const imports = [{ dataId: 'a.yaml', group }];
    const canary = (await connect(transport, { clientIp: '127.0.0.9', tag: 'blue', config: { imports } })).config;
    const seen: unknown[] = [];
    canary.watch('n').subscribe((value) => seen.push(value));
    const gets = (n: number, variant?: string) =>
      eventually(() => expect([canary.get('n'), canary.explain('n')?.variant]).toEqual([n, variant]));
    return { ...tools, seen, gets };
  }

  testGray(
    'a beta is started, shown, stopped and promoted, and its app never goes back to the old base',
    async () => {
      const { admin, group, command, seen, gets } = await setUpCanary();
      const start = (text: string) => command('config gray start a.yaml --beta-ips 127.0.0.8,127.0.0.9', text);
      expect(await start('n: 2')).toMatchObject({ code: 0, variant: 'beta', md5: md5Of('n: 2') });
      await gets(2, 'beta');
      const betaIps = ['127.0.0.8', '127.0.0.9'];
      expect(await command('config gray show a.yaml')).toMatchObject({ content: 'n: 2', betaIps });
      expect(await command('config gray stop a.yaml')).toMatchObject({ code: 0 });
      await gets(1);
      for (const verb of ['show', 'stop', 'promote'])
        expect(await command(`config gray ${verb} a.yaml`)).toMatchObject({ code: 5 });

      await start('n: 3');
      await gets(3, 'beta');
      expect(await command(promote)).toMatchObject({ code: 0, changed: true });
      expect(await admin.getGray('a.yaml', { group })).toBeUndefined();
      const promoted = { content: 'n: 3', type: 'yaml', description: 'kept' };
      expect(await admin.getDocument('a.yaml', { group })).toMatchObject(promoted);
      await admin.rollback('a.yaml', { group });
      await gets(1);
      expect(seen).toEqual([1, 2, 1, 3, 1]);
    },
    SLOW_MS,
  );

  testGray(
    'a tagged variant is replaced and at once promoted, with its newest text',
    async () => {
      const { admin, group, command } = await setUpCanary();
      for (const text of ['n: 2', 'n: 3'])
        expect(await command('config gray start a.yaml --tag blue', text)).toMatchObject({ code: 0 });
      const promotion = await command(`${promote} --tag blue`);
      const base = (await admin.getDocument('a.yaml', { group }))?.content;
      if (differs('ignores tags', transport) && transport === 'http') {
        expect([promotion.error.code, base]).toEqual(['NOT_SUPPORTED', 'n: 1']);
        expect(await command('config gray stop a.yaml --tag blue')).toMatchObject({ code: 0 });
        return;
      }
      expect([promotion.code, base]).toEqual([0, 'n: 3']);
      await eventually(async () => expect(await admin.getGray('a.yaml', { group, tag: 'blue' })).toBeUndefined());
      expect(await command('config gray stop a.yaml --tag green')).toMatchObject({ code: 5 });
    },
    SLOW_MS,
  );

  testAdmin('listeners tell which text a client holds', async () => {
    const { admin, config, group } = await setUp(transport);
    await config.publishConfig('a.yaml', 'a: 1', { group });
    config.watchConfig('a.yaml', { group }).subscribe();
    const listeners = differs('has no listens', transport) ? [] : [{ ip: expect.any(String), md5: md5Of('a: 1') }];
    await eventually(async () => expect(await admin.listeners('a.yaml', { group })).toEqual(listeners));
  });

  testAdmin(
    'an instance gets a new weight, goes offline and comes back, and keeps the rest',
    async () => {
      const { admin, naming, transport: wire, group, command } = await setUp(transport);
      const service = `${group}@@stock`;
      const address = { ip: '127.0.0.1', port: 7001 };
      await naming.registerInstance(service, { ...address, weight: 3, clusterName: 'east', metadata: { zone: 'a' } });
      await naming.registerInstance(service, { ...address, port: 7002 });
      await eventually(async () => expect(await admin.listInstances(service)).toHaveLength(2));
      expect(await admin.listServices({ group })).toMatchObject([{ name: 'stock', group, instanceCount: 2 }]);
      expect(await admin.listInstances(`${group}@@none`)).toEqual([]);

      expect(await command('instances set stock 127.0.0.1:7001 --offline')).toMatchObject({ code: 0 });
      await eventually(async () => expect(await naming.getAllInstances(service)).toMatchObject([{ port: 7002 }]));
      await admin.editInstance(service, { ...address, metadata: { note: '维护' } });
      const kept = { port: 7001, weight: 3, enabled: false, metadata: { zone: 'a', note: '维护' } };
      expect((await command('instances stock --all')).instances).toMatchObject([kept, { enabled: true }]);

      await admin.editInstance(service, { ...address, weight: 0.5, enabled: true });
      expect((await admin.listInstances(service))[0]).toMatchObject({ ...kept, weight: 0.5, enabled: true });
      expect(await command('instances set stock 127.0.0.1:7003 --weight 1')).toMatchObject({ code: 5 });

      const gone = { ...(await admin.listInstances(service))[0]!, port: 7003 };
      const edit = wire.admin!.naming.updateInstance({ namespace: 'public', group, name: 'stock' }, gone, false);
      await expect(edit).rejects.toMatchObject({ code: 'NO_INSTANCE' });

      if (transport === 'http') return;
      naming.watch(service).subscribe();
      await eventually(async () =>
        expect(await admin.subscribers(service)).toMatchObject([{ ip: expect.any(String) }]),
      );
    },
    SLOW_MS,
  );
});

(differs('has no admin API', 'http') ? test.skip : test)(
  'history and services are listed past their first page',
  async () => {
    const { admin, naming, transport: wire, group } = await setUp(transports[0]!);
    const numbers = Array.from({ length: MANY }, (_, n) => n);
    const key = { dataId: 'a.yaml', group, namespace: 'public' };
    for (const n of numbers) await wire.config.publish(key, { content: `n: ${n}`, type: 'yaml' });
    const revisions = await admin.history('a.yaml', { group });
    expect([revisions.length, revisions.at(-1)?.action]).toEqual([MANY, 'created']);
    expect(await admin.history('a.yaml', { group, limit: 2 })).toEqual(revisions.slice(0, 2));

    await forEachConcurrently(numbers, 8, async (n) => {
      await naming.registerInstance(`${group}@@service-${n}`, { ip: '127.0.0.1', port: 7001 });
    });
    await eventually(async () => expect(await admin.listServices({ group })).toHaveLength(MANY));
  },
  SLOW_MS,
);
