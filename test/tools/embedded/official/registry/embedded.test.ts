import { expect, it } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { ADMIN, startServer } from '../../helpers.js';
import { NAMESPACE, READER, Transcript } from '../transcript.js';
import { playMcp, playPatterns, RECORDINGS_3 } from './steps.js';

/** Keeps of volatile fields only their type, and orders what Nacos does not. */
function comparable(text: string) {
  return JSON.parse(text, (name, value) => {
    if (name === 'requestId' || name === 'release_date') return typeof value;
    // Nacos 3 wraps the words that Nacos 2 has.
    if (name === 'message') return value.replace(/^Code: 403, Message: (.*)\.$/, '$1');
    return name === 'contexts' ? new Set(value) : value;
  });
}

it.each([
  ['patterns', playPatterns],
  ['mcp', playMcp],
] as const)('the embedded server answers about %s as official Nacos 3.0.3 did', async (name, play) => {
  const permissions = [{ namespace: NAMESPACE, access: 'rw' } as const];
  const { serverAddr } = await startServer({ auth: { ...ADMIN, users: [{ ...READER, permissions }] } });
  const steps = await play(new Transcript({ serverAddr, admin: ADMIN, resetConnection() {} }));
  expect(comparable(JSON.stringify(steps))).toEqual(comparable(readFileSync(`${RECORDINGS_3}/${name}.json`, 'utf8')));
});
