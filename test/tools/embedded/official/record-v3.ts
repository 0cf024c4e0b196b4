// Records what official Nacos 3.0.3 answers, with auth on and nacos.core.api.compatibility.client.enabled=false.
//   NACOS_SERVER_ADDR=127.0.0.1:8848 NACOS_USERNAME=nacos NACOS_PASSWORD=… npm run jest -- --testRegex 'record-v3\.ts$'
import { expect, it } from '@jest/globals';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { http } from '../helpers.js';
import { Transcript } from './transcript.js';
import { playV3, V3_RECORDING } from './v3-steps.js';

it('records the official server', async () => {
  const [serverAddr, username, password] = ['SERVER_ADDR', 'USERNAME', 'PASSWORD'].map(
    (name) => process.env[`GIVEN_NACOS_${name}`],
  );
  if (!serverAddr || !username || !password)
    throw new Error('Set NACOS_SERVER_ADDR, NACOS_USERNAME and NACOS_PASSWORD.');
  expect((await http({ serverAddr }, 'GET /v3/admin/core/state')).json().data).toMatchObject({
    version: '3.0.3',
    auth_enabled: 'true',
  });

  const steps = await playV3(new Transcript({ serverAddr, admin: { username, password }, resetConnection() {} }));
  const text = JSON.stringify(steps, null, 2);
  expect(text).not.toMatch(/eyJ[\w-]+\.eyJ/);
  mkdirSync(dirname(V3_RECORDING), { recursive: true });
  writeFileSync(V3_RECORDING, `${text}\n`);
}, 300_000);
