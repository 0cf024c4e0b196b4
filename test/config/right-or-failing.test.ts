import { describe, expect, test } from '@jest/globals';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { redact } from '../../lib/config/redact.js';
import { jasypt } from '../../lib/index.js';
import { cleanup } from '../support/cleanup.js';
import { boot, failureOf, parse } from './support.js';
import { liveValuesOf } from './values-support.js';

test('get with a text as its fallback gives the text that was typed', async () => {
  const { config } = await boot({ 'orders.yaml': 'version: 1.10\ncountry: NO\nport: 80\ndb.host: h' });

  expect(['version', 'country', 'port', 'none'].map((key) => config.get(key, 'x'))).toEqual(['1.10', 'NO', '80', 'x']);
  expect(() => config.get('db', 'x')).toThrow('must be text, not a map');
});

test('an app warns of a secret that a # cuts in its .env file', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'env-'));
  cleanup(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, '.env'), 'JWT_SECRET=s3#cr3t');
  const { config, log } = await boot({ 'orders.yaml': 'a: 1' }, { config: { files: [join(folder, '.env')] } });

  expect(config.get('JWT_SECRET')).toBe('s3');
  expect(log.lines('warn')).toEqual([expect.stringContaining('"JWT_SECRET"')]);
});

test('a subtree answers to camelCase names, and lists each key once', async () => {
  const { live } = await liveValuesOf({ 'a.yaml': 'jwt: {expires-in: 2h, KEY_ID: k, Issuer: i, a-b: 1, aB: 2}' });
  const jwt = live.get('jwt') as Record<string, unknown>;

  expect([jwt.expiresIn, jwt.keyId, jwt.issuer, jwt.aB]).toEqual(['2h', 'k', 'i', 2]);
  expect(Object.keys(jwt)).toEqual(['expires-in', 'KEY_ID', 'Issuer', 'a-b', 'aB']);
});

describe.each(['yaml', 'properties', 'json', 'xml', 'env'] as const)('in %s', (format) => {
  test.each([
    ['<<<<<<< HEAD\na=1\n=======\na=2\n>>>>>>> main', 1],
    ['\r\n=======\r\na=2\r\n>>>>>>> main\r\n', 4],
    ['a="1\n||||||| base\n"', 2],
  ])('%j is a merge conflict', async (content, line) => {
    await expect(parse(format, content)).rejects.toThrow(new RegExp(`line ${line}, .*merge conflict`));
  });
});

test.each(['(%s)', '%s)', '"%s"'])('jasypt skips what is no Base64 in %s', (form) => {
  expect(jasypt({ password: 'open-sesame' })(form.replace('%s', 'QUZrGY0IZDrIhP+0aF0EQw=='))).toBe('p@ss #1');
});

describe('a message', () => {
  const password = 'Tr0ub@dor/h0rse#9!';

  test.each([
    [`no route to pg://app:${encodeURIComponent(password)}@db`, [password], 'no route to pg:…db'],
    [`bad key=${encodeURIComponent(password)} given`, [password], 'bad key… given'],
    [`bad ${password} given`, [`pg://app:${encodeURIComponent(password)}@db`], 'bad … given'],
    ['the login is not valid', ['this is not the way'], 'the login is not valid'],
  ])('%s keeps no part of a value', (message, values, expected) => {
    expect(redact(message, values)).toBe(expected);
  });

  test('does not name a placeholder inside a value', async () => {
    const { live } = await liveValuesOf({ 'a.yaml': 'password: p$a${xyz}\nurl: ${password}\nhost: ${UNSET_HOST}' });

    for (const key of ['password', 'url']) expect((await failureOf(() => live.get(key))).message).not.toContain('xyz');
    expect(() => live.get('host')).toThrow('${UNSET_HOST}');
  });

  test.each(['DEBUG', 'ebug', 'debug, log'])('keeps the choices of a schema that refuses %s', async (level) => {
    const { live } = await liveValuesOf({ 'a.yaml': `level: ${level}` });

    expect(() => live.read('level', z.enum(['verbose', 'debug', 'log']))).toThrow('one of "verbose"|"debug"|"log"');
  });
});
