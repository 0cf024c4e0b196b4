// What every command does before it changes something on a server.
import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import { describeRelease } from '../../lib/admin/history.js';
import type { NacosClient } from '../../lib/client/nacos-client.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import type { DocumentKey } from '../../lib/transport/protocol/document.js';
import type { DocumentVariant } from '../../lib/transport/protocol/gray.js';
import { addressOf } from '../../lib/transport/server-list/server.js';
import { unlessHidden } from './optional-read.js';
import { safeLine, type Terminal } from './terminal.js';

export interface WriteFlags {
  readonly dryRun?: boolean;
  readonly force?: boolean;
}

export function withDryRun(command: Command): Command {
  return command.option('--dry-run', 'check everything, and only say what would be done');
}

/** Says where a write goes, since a forgotten variable can choose both. It gives the server, for a result in JSON. */
export function announceTarget(
  client: NacosClient,
  terminal: Terminal,
  namespaces: readonly string[] = [client.parts.settings.namespace],
): string {
  const server = client.servers.getServers().map(addressOf).join(',');
  terminal.hint(`Server ${server}, ${namespaces.length === 1 ? 'namespace' : 'namespaces'} ${namespaces.join(', ')}.`);
  return server;
}

/** Announces the target, and gives the function that prints the result with it. */
export function startWrite(
  client: NacosClient,
  terminal: Terminal,
  { dryRun = false }: WriteFlags,
  namespace = client.parts.settings.namespace,
): (result: object, lines: readonly string[]) => void {
  const server = announceTarget(client, terminal, [namespace]);
  return (result, lines) => {
    terminal.result({ server, ...result, dryRun }, lines);
    if (dryRun) terminal.hint('This was a dry run. Nothing was changed.');
  };
}

/** None where the server does not tell: an account that may only write can still write. */
export async function findVariants({ admin }: NacosClient, key: DocumentKey): Promise<DocumentVariant[]> {
  const variants = await unlessHidden(admin.listVariants(key.dataId, key));
  return variants === 'hidden' ? [] : variants;
}

/** For a write of the base, which does not reach the clients of these variants. */
export function warnOfVariants(terminal: Terminal, key: DocumentKey, variants: readonly DocumentVariant[]): void {
  if (variants.length === 0) return;
  terminal.log.warn(`${describeRelease(key, variants)} Its clients keep their text until "config gray stop".`);
}

/** Asks a person at a terminal, and fails unless the answer is yes. A script is not asked: its flag was the answer. */
export async function confirm(terminal: Terminal, question: string): Promise<void> {
  const { stdin, stderr, signal } = terminal.io;
  if (!stdin.isTTY || !stderr.isTTY) return;
  await terminal.flush();
  stderr.write(`${safeLine(question)} [y/N] `);
  let answer = '';
  // Where the document itself was typed, the input has ended, and no answer can come.
  if (!stdin.readableEnded) {
    const lines = createInterface({ input: stdin, terminal: false, signal });
    for await (answer of lines) break;
    lines.close();
  }
  signal.throwIfAborted();
  if (!/^y(?:es)?$/i.test(answer.trim())) throw new NacosError('INVALID_ARGUMENT', 'Cancelled. Nothing was changed.');
}
