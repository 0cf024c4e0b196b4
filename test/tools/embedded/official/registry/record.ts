// Records what official Nacos 3.0.3, with auth on, answers about patterns and MCP servers. It takes all 20 places for
// patterns of documents, so nobody may have watched one in the last minute.
//   NACOS_SERVER_ADDR=127.0.0.1:8848 NACOS_USERNAME=nacos NACOS_PASSWORD=… npm run jest -- --testRegex registry/record.ts
import { expect, it } from '@jest/globals';
import { mkdirSync, writeFileSync } from 'node:fs';
import { cleanup } from '../../../../support/cleanup.js';
import { eventually } from '../../../../support/wait.js';
import { http, login } from '../../helpers.js';
import { NAMESPACE, READER, Transcript } from '../transcript.js';
import { MCP_NAMES, playMcp, playPatterns, RECORDINGS_3 } from './steps.js';

it('records the official server', async () => {
  const {
    GIVEN_NACOS_SERVER_ADDR: serverAddr = '',
    GIVEN_NACOS_USERNAME = '',
    GIVEN_NACOS_PASSWORD = '',
  } = process.env;
  const server = { serverAddr };
  const admin = { username: GIVEN_NACOS_USERNAME, password: GIVEN_NACOS_PASSWORD };
  const { data: state } = (await http(server, 'GET /v3/admin/core/state')).json();
  expect(state).toMatchObject({ version: '3.0.3' });

  const token = await login(server, admin);
  const role = { role: READER.username };
  for (const [path, params] of Object.entries({
    '/v3/auth/user': READER,
    '/v3/auth/role': { ...role, username: READER.username },
    '/v3/auth/permission': { ...role, resource: `${NAMESPACE}:*:*`, action: 'rw' },
  })) {
    cleanup(() => http(server, `DELETE ${path}`, { ...params, ...token }));
    // Nacos reloads its accounts every 15 seconds.
    await eventually(async () => (await http(server, `POST ${path}`, { ...params, ...token })).status === 200, 40_000);
  }
  for (const mcpName of MCP_NAMES) {
    cleanup(() => http(server, 'DELETE /v3/admin/ai/mcp', { namespaceId: NAMESPACE, mcpName, ...token }));
  }
  const accessToken = await eventually(async () => (await login(server, READER)).accessToken ?? '', 40_000);
  const probe = { accessToken, dataId: 'nothing', groupName: 'DEFAULT_GROUP', namespaceId: NAMESPACE };
  await eventually(async () => (await http(server, 'GET /v3/client/cs/config', probe)).status === 200, 40_000);

  mkdirSync(RECORDINGS_3, { recursive: true });
  for (const [name, play] of Object.entries({ mcp: playMcp, patterns: playPatterns })) {
    const steps = await play(new Transcript({ serverAddr, admin, resetConnection() {} }));
    writeFileSync(`${RECORDINGS_3}/${name}.json`, `${JSON.stringify(steps, null, 2)}\n`);
  }
}, 300_000);
