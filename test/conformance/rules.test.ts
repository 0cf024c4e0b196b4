import { readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import type { DocumentOptions, PublishOptions } from '../../lib/index.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { KNOWN_DIFFERENCES } from './known-differences.js';
import { connect, differs, transportsAndDouble, unique } from './target.js';

const at = { ip: '127.0.0.1', port: 7001 };
const REFUSED = { code: 'INVALID_ARGUMENT' };

const named = (length: number) => unique('n').padEnd(length, 'x');
const metadataWith = (length: number) => ({ k: 'x'.repeat(length - 1) });

describe.each(transportsAndDouble)('what a server refuses, over %s', (transport) => {
  const checked = differs('checks no names or sizes', transport) ? describe.skip : describe;

  if (differs('checks no names or sizes', transport)) {
    it('takes metadata past the limit of later servers', async () => {
      const { naming } = await connect(transport);
      expect(await naming.registerInstance(unique('s'), { ...at, metadata: metadataWith(1025) })).toBe('confirmed');
    });
  }

  checked('at its limits', () => {
    it.each<[string, (extra: number) => [string, DocumentOptions?]]>([
      ['a data id of 256', (extra) => [named(256 + extra)]],
      ['a group of 128', (extra) => [unique('doc'), { group: named(128 + extra) }]],
      ['a namespace of 64', (extra) => [unique('doc'), { namespace: named(64 + extra) }]],
    ])('reads with %s characters, and neither reads nor writes with more', async (_, keyWith) => {
      const { config } = await connect(transport);
      expect(await config.getConfig(...keyWith(0))).toBeUndefined();
      const [dataId, scope] = keyWith(1);
      await expect(config.getConfig(dataId, scope)).rejects.toMatchObject(REFUSED);
      await expect(config.publishConfig(dataId, 'a', scope)).rejects.toMatchObject(REFUSED);
      await expect(config.removeConfig(dataId, scope)).rejects.toMatchObject(REFUSED);
    });

    it.each([
      ['metadata of 1,024', (extra: number) => ({ metadata: metadataWith(1024 + extra) })],
      ['a cluster of 64', (extra: number) => ({ clusterName: 'c'.repeat(64 + extra) })],
    ])('registers %s characters, and keeps that instance when it refuses more', async (_, fieldsWith) => {
      const { naming } = await connect(transport);
      const service = unique('limit');
      expect(await naming.registerInstance(service, { ...at, ...fieldsWith(0) })).toBe('confirmed');
      await expect(naming.registerInstance(service, { ...at, ...fieldsWith(1) })).rejects.toMatchObject(REFUSED);
      const listed = () => naming.getAllInstances(service, { subscribe: false });
      await eventually(async () => expect(await listed()).toMatchObject([fieldsWith(0)]));
    });

    it('refuses a data id in Chinese, and a description of more than 128 characters', async () => {
      const { config } = await connect(transport);
      await expect(config.publishConfig(unique('报表'), 'a')).rejects.toMatchObject(REFUSED);
      const description = 'd'.repeat(129);
      await expect(config.publishConfig(unique('doc'), 'a', { description })).rejects.toMatchObject(REFUSED);
    });

    it.each([
      ['a cluster with an underscore', unique('s'), { clusterName: 'cn_east' }],
      [
        'heartbeats that are slower than their timeout',
        unique('s'),
        { metadata: { 'preserved.heart.beat.interval': '60000' } },
      ],
      ['a service in Chinese', unique('订单'), {}],
      ['a service of 513 characters', named(513), {}],
    ])('refuses %s', async (_, service, fields) => {
      const { naming } = await connect(transport);
      await expect(naming.registerInstance(service, { ...at, ...fields })).rejects.toMatchObject(REFUSED);
    });

    it('refuses a persistent instance in an ephemeral service', async () => {
      const [{ naming }, other] = [await connect(transport), await connect(transport)];
      const service = unique('mixed');
      await naming.registerInstance(service, at);
      const persistent = { ...at, port: 7002, ephemeral: false };
      await expect(other.naming.registerInstance(service, persistent)).rejects.toMatchObject(REFUSED);
    });
  });

  (differs('has no limit on variants', transport) ? it.skip : it)(
    'takes ten variants of a document and their edits, and no eleventh',
    async () => {
      const { config, admin } = await connect(transport);
      const dataId = unique('variants');
      const publish = (options: PublishOptions) => config.publishConfig(dataId, unique('text'), options);
      cleanup(() => config.removeConfig(dataId));
      await publish({});
      for (let index = 0; index < 10; index++) {
        await publish({ tag: `t${index}` });
        cleanup(() => admin.stopGray(dataId, { tag: `t${index}` }).catch(() => undefined));
      }
      await publish({ tag: 't0' });
      // Over gRPC, Nacos gives this as a server error, and only its words tell the cause.
      const refusal = transport === 'http' ? REFUSED : { message: expect.stringContaining('over max count') };
      await expect(publish({ tag: 't10' })).rejects.toMatchObject(refusal);
    },
  );
});

it('the manual lists the same differences as this suite', () => {
  const [, table] = /^\| Difference .*\n.*\n((?:\|.*\n)+)/m.exec(readFileSync('docs/compatibility.md', 'utf8'))!;
  const listed = table
    .trim()
    .split('\n')
    .map((row) => row.split('|')[1].trim().toLowerCase());
  expect(listed.sort()).toEqual(
    Object.keys(KNOWN_DIFFERENCES)
      .map((name) => name.toLowerCase())
      .sort(),
  );
});
