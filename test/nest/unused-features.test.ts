import { expect, it } from '@jest/globals';
import { startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';
import { FaultProxy } from '../support/fault-proxy.js';

const OPTIONAL = /mcp|pattern|fuzzy|shared-watches|\belection|lease|gray|\/v3\//;

/** The public classes and decorators, which load the rest when they are called, and what names a variant in a reply. */
const ALWAYS_LOADED = [
  'client/options/gray-identity',
  'election/index',
  'election/leader-election',
  'mcp/index',
  'mcp/mcp.registry',
  'nest/election/index',
  'nest/election/leader-guard',
  'nest/election/leader-only.decorator',
  'patterns/pattern-watcher',
  'protocol/gray',
];

it('an app that uses no pattern, MCP server, election or gray release loads none of them', async () => {
  const proxy = await FaultProxy.start(await startNacos());
  const child = startChild('test/apps/unused-features.ts', { args: [proxy.serverAddr] });
  expect(await child.exited).toEqual({ code: 0, signal: null });
  const [before, after] = child.stdout.split('\n', 2).map((line): string[] => JSON.parse(line));
  expect(before.filter((file) => OPTIONAL.test(file))).toEqual(ALWAYS_LOADED);
  expect(after).toEqual(expect.arrayContaining(['mcp/mcp-directory', 'patterns/pattern-watches']));
  // One for config and one for naming. Patterns and MCP share those.
  expect(proxy.accepted.grpc).toBe(2);
});
