// Records what official Nacos 2.5.1, with auth on, answers. It adds an account and some documents, and removes them.
//   NACOS_SERVER_ADDR=127.0.0.1:8848 NACOS_USERNAME=nacos NACOS_PASSWORD=… npm run record:official
import { expect, it } from '@jest/globals';
import { mkdirSync, writeFileSync } from 'node:fs';
import { cleanup } from '../../../support/cleanup.js';
import { eventually } from '../../../support/wait.js';
import { http, login } from '../helpers.js';
import { playGrpc } from './grpc-steps.js';
import { playHttp } from './http-steps.js';
import { NAMESPACE, READER, RECORDINGS, Transcript } from './transcript.js';

it('records the official server', async () => {
  const {
    GIVEN_NACOS_SERVER_ADDR: serverAddr,
    GIVEN_NACOS_USERNAME: username,
    GIVEN_NACOS_PASSWORD: password,
  } = process.env;
  if (!serverAddr || !username || !password)
    throw new Error('Set NACOS_SERVER_ADDR, NACOS_USERNAME and NACOS_PASSWORD.');
  const server = { serverAddr };
  expect((await http(server, 'GET /v1/console/server/state')).json()).toMatchObject({
    version: '2.5.1',
    auth_enabled: 'true',
  });

  const admin = { username, password };
  const token = await login(server, admin);
  const role = { role: READER.username };
  for (const [path, params] of Object.entries({
    '/v1/auth/users': READER,
    '/v1/auth/roles': { ...role, username: READER.username },
    '/v1/auth/permissions': { ...role, resource: `${NAMESPACE}:DEFAULT_GROUP:*`, action: 'r' },
  })) {
    cleanup(() => http(server, `DELETE ${path}`, { ...params, ...token }));
    // Nacos reloads its accounts every 15 seconds.
    await eventually(
      async () => expect(await http(server, `POST ${path}`, { ...params, ...token })).toMatchObject({ status: 200 }),
      40_000,
    );
  }

  const probe = { ...READER, dataId: 'nothing', group: 'DEFAULT_GROUP', tenant: NAMESPACE };
  await eventually(async () => expect((await http(server, 'GET /v1/cs/configs', probe)).status).toBe(404), 40_000);

  const resetConnection = (connectionId: string) =>
    http(server, 'GET /v2/core/loader/reloadClient', { connectionId, ...token });
  mkdirSync(RECORDINGS, { recursive: true });
  for (const [name, play] of Object.entries({ http: playHttp, grpc: playGrpc })) {
    const text = JSON.stringify(await play(new Transcript({ serverAddr, admin, resetConnection })), null, 2);
    expect(text).not.toMatch(/eyJ[\w-]+\.eyJ/);
    writeFileSync(`${RECORDINGS}/${name}.json`, `${text}\n`);
  }
}, 300_000);
