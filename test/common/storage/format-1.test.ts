// The folder stays as it was written. A later format gets a folder of its own.
import { expect, test } from '@jest/globals';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { McpRegistry } from '../../../lib/index.js';
import { isOwnBackup, SWITCH_FILE } from '../../../lib/discovery/failover/failover-files.js';
import { endpointSource } from '../../../lib/transport/server-list/server-sources.js';
import { COUNT } from '../../registration/mcp/helpers.js';
import { partsOf, startApp } from '../../support/app.js';
import { tempDir } from '../../support/cleanup.js';
import { deadAddress } from '../../support/fault-proxy.js';

const FIXTURE = fileURLToPath(new URL('../../fixtures/format-1', import.meta.url));
const STOCK = {
  ip: '127.0.0.1',
  port: 8001,
  weight: 2.5,
  healthy: true,
  enabled: true,
  ephemeral: true,
  clusterName: 'east',
  metadata: { zone: '杭州' },
};

test('an app with Nacos down opens every kind of file of format 1', async () => {
  const cacheDir = tempDir();
  cpSync(FIXTURE, join(cacheDir, 'old'), { recursive: true });
  const cipher = {
    encrypt: () => Promise.reject(new Error('not needed')),
    decrypt: ({ content, encryptedDataKey }) => Buffer.from(content, encryptedDataKey).toString(),
  };
  const options = { cacheDir, cacheName: 'old', appName: 'orders', config: { cipher }, requestTimeoutMs: 50 };
  const { app, config, naming, log } = await startApp({ ...options, serverAddr: await deadAddress() });

  expect(config.get('')).toEqual({ limit: 1, title: '早安 🌅' });
  expect(await config.getDocument('notes.txt')).toMatchObject({
    content: 'first line\r\nsecond line',
    md5: '6fcb40c04c9cc52fef8db5547f24fe3a',
    type: 'text',
    source: 'snapshot',
    savedAt: new Date('2026-12-31T07:37:30.239Z'),
  });
  expect(await config.getConfig('cipher-note.txt')).toBe('plain text');

  expect(await config.getConfig('flags.yaml')).toBe('overridden: true\n');
  expect(await config.getConfig('rates.properties', { namespace: 'blue', group: 'SHOP' })).toBe('rate=2\n');
  expect(await config.getConfig('cipher-pinned.txt')).toBe('overridden');

  const source = endpointSource('http://127.0.0.1:28848/nacos/serverlist', async () => '', partsOf(app).cache);
  expect(await source.loadSaved!()).toEqual([{ host: '127.0.0.1', port: 28_848 }]);

  expect(await naming.getServiceInfo('stock')).toMatchObject({ source: 'cache', instances: [STOCK] });
  const failover = join(cacheDir, 'old', 'naming', 'public', 'failover');
  writeFileSync(join(failover, SWITCH_FILE), '1');
  await partsOf(app).directory.failover.check();
  expect(await naming.getServiceInfo('stock')).toMatchObject({ source: 'failover', instances: [STOCK] });
  expect(isOwnBackup(readFileSync(join(failover, 'DEFAULT_GROUP%40%40stock'), 'utf8'), 'DEFAULT_GROUP@@stock')).toBe(
    true,
  );

  expect(log.text).not.toMatch(/Ignoring|Cannot read the override/);
});

test('an app with Nacos down opens the saved variants and MCP servers of format 1', async () => {
  const cacheDir = tempDir();
  cpSync(`${FIXTURE}-gray-and-mcp`, join(cacheDir, 'old'), { recursive: true });
  const options = { cacheDir, cacheName: 'old', appName: 'orders', serverAddr: await deadAddress() };
  const beta = await startApp({ ...options, clientIp: '127.0.0.9' });
  const tagged = await startApp({ ...options, clientIp: '127.0.0.8', tag: 'blue' });

  expect([beta.config.get('limit'), beta.config.explain('limit')?.variant]).toEqual([2, 'beta']);
  expect(await beta.config.getDocument('orders.yaml')).toMatchObject({ content: 'limit: 2', variant: 'beta' });
  expect([tagged.config.get('limit'), tagged.config.explain('limit')?.variant]).toEqual([3, 'tag:blue']);
  expect(await tagged.app.get(McpRegistry).resolve('stock')).toMatchObject({
    version: '1.0.0',
    tools: [{ ...COUNT, enabled: true }],
    url: 'http://127.0.0.1:7001/mcp',
  });
});
