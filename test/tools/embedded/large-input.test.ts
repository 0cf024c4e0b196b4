import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Form } from '../../../tools/embedded/http/form.js';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import { encodeField } from '../../../lib/transport/protocol/protobuf.js';
import { startChild } from '../../support/child.js';
import { tempDir } from '../../support/cleanup.js';
import { ADMIN, dial, DOCUMENT, http, SERVICE } from './helpers.js';

const MILLION = 1_000_000;
const KEY = 'dataId=app.yaml&group=DEFAULT_GROUP';
const INSTANCE = 'serviceName=stock&ip=127.0.0.1&port=7001';

async function serveOnSmallHeap(dir = tempDir(), ...args: string[]) {
  const nodeArgs = ['--max-old-space-size=128'];
  const child = startChild('test/tools/embedded/small-heap.ts', { args: [dir, ...args], nodeArgs });
  const serverAddr = (await child.printed(/Listening on (.+)\./))[1];
  const headers = { 'Content-Type': 'application/x-www-form-urlencoded' };
  const send = (call: string, body: string) => http({ serverAddr }, call, {}, { body, headers });
  return { serverAddr, send };
}

const nested = (depth: number) => '['.repeat(depth) + ']'.repeat(depth);

describe('a server with a heap of 128 MB', () => {
  it('stores a form with five million spaces, and serves a file with three million CRLF', async () => {
    const dir = tempDir();
    writeFileSync(join(dir, 'lines'), 'a\r\n'.repeat(3 * MILLION));
    const server = await serveOnSmallHeap(dir);
    const md5In = async (dataId: string) =>
      md5Of((await http(server, 'GET /v1/cs/configs', { ...DOCUMENT, dataId })).text);

    expect((await server.send('POST /v1/cs/configs', `${KEY}&content=${'a+'.repeat(5 * MILLION)}`)).text).toBe('true');
    expect(await md5In('app.yaml')).toBe(md5Of('a '.repeat(5 * MILLION)));
    expect(await md5In('lines')).toBe(md5Of('a\n'.repeat(3 * MILLION)));
  });

  it('refuses forms that would grow when they are parsed', async () => {
    const { send } = await serveOnSmallHeap();
    const forms = [
      ['POST /v1/ns/instance', `${INSTANCE}&metadata=${nested(10 * MILLION)}`],
      ['POST /v1/ns/instance', `${INSTANCE}&metadata=${nested(100_000)}`],
      ['POST /v1/ns/instance', `${INSTANCE}&metadata=${'=,'.repeat(5 * MILLION)}`],
      ['POST /v1/ns/instance', `${INSTANCE}${'&a'.repeat(5 * MILLION)}`],
      ['PUT /v1/ns/instance/beat', `${INSTANCE}&beat=${nested(5 * MILLION)}`],
      ['POST /v1/cs/configs/listener', `Listening-Configs=${'a%2B'.repeat(3 * MILLION)}%01`],
    ];

    for (const [call, body] of forms) expect((await send(call, body)).status).toBe(400);
  });

  it('refuses gRPC messages that would grow when they are parsed, and takes the same text as content', async () => {
    const client = await dial((await serveOnSmallHeap()).serverAddr).setUp();
    const codeOf = async (json: string, ...more: Buffer[]) => {
      const metadata = encodeField(2, encodeField(3, 'BatchInstanceRequest'), ...more);
      const message = Buffer.concat([metadata, encodeField(3, encodeField(2, json))]);
      return (await client.callWithBytes(message)).body.errorCode;
    };
    const headers = Array.from({ length: 2000 }, (_, index) => encodeField(7, encodeField(1, `${index}`)));
    const query = { ...SERVICE, cluster: ','.repeat(10 * MILLION) };
    const publish = { ...DOCUMENT, content: `"\\${nested(MILLION)}` };

    expect(await codeOf(`{"instances":${nested(5 * MILLION)}}`)).toBe(502);
    expect(await codeOf(`{"instances":[${'{},'.repeat(3 * MILLION)}{}]}`)).toBe(502);
    expect(await codeOf(`{"instances":[${'1,'.repeat(240_000)}1]}`)).toBe(502);
    expect(await codeOf('{"instances":[]}', ...headers)).toBe(502);
    expect((await client.call('ServiceQueryRequest', query)).body.serviceInfo.hosts).toEqual([]);
    expect((await client.call('ConfigPublishRequest', publish)).body.resultCode).toBe(200);
  });

  it('refuses a token of nested JSON', async () => {
    const client = await dial((await serveOnSmallHeap(tempDir(), ADMIN.password)).serverAddr).setUp();
    const accessToken = `a.${Buffer.from(nested(3.5 * MILLION)).toString('base64url')}.c`;

    expect((await client.call('ConfigQueryRequest', DOCUMENT, { accessToken })).body.errorCode).toBe(403);
  });
});

it('reads a form as URLSearchParams does', () => {
  const text = fc.oneof(fc.string({ unit: 'grapheme' }), fc.constantFrom('a', '', '+', '%2B', '&='));
  const written = fc.array(fc.tuple(text, text)).map((pairs) => new URLSearchParams(pairs).toString());
  const pieces = fc.constantFrom('a', 'b', '=', '&', '+', '%', '%2', '%26', '%E6%8A%A5', '%FF');
  const typed = fc.array(pieces).map((parts) => parts.join(''));
  const property = fc.property(fc.oneof(written, typed), (body) => {
    const [form, expected] = [new Form(Buffer.from(body)), new URLSearchParams(body)];
    for (const name of [...expected.keys(), 'absent'].filter(Boolean)) {
      expect(form.get(name)).toBe(expected.get(name) ?? undefined);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
