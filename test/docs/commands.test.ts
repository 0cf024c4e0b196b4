import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { NacosAdmin, NamingService } from '../../lib/index.js';
import { PAGES, readBlocks } from '../support/manual.mjs';
import { eventually } from '../support/wait.js';
import { startCommand } from '../tools/cli/support.js';
import { enterTempDir, listen, startNacosFor } from './support.js';

const listCommands = (page: string): string[] =>
  readBlocks(page)
    .filter(({ language }) => language === 'sh')
    .flatMap(({ code }) => code.match(/(?<=^npx --no nacos-nest )[^#\n]*/gm) ?? []);

const pages = ['README.md', ...PAGES]
  .map((page) => ({ page, commands: listCommands(page) }))
  .filter(({ commands }) => commands.length > 0);

/** What the pages take for granted: a document, two apps that acknowledge it, and an instance of `stock`. */
async function setUp() {
  const nacos = await startNacosFor('command');
  for (const namespace of ['public', 'prod']) await nacos.publish('orders.yaml', 'db.url: pg://0', { namespace });
  enterTempDir();
  execFileSync('git', ['init', '-q']);
  mkdirSync('config/namespace=dev', { recursive: true });
  writeFileSync('config/namespace=dev/orders.yaml', 'db.url: pg://dev');
  writeFileSync('smoke-test.sh', '#!/bin/sh\ntest -n "$ROLLOUT_ADDRESSES"', { mode: 0o755 });
  writeFileSync('prisma', '#!/bin/sh\ntest "$DATABASE_URL" = pg://0', { mode: 0o755 });
  const options = { appName: 'orders', config: { acknowledge: true } };
  const { app } = await listen({ nacosOptions: { ...options, clientIp: '127.0.0.2' } });
  await listen({ nacosOptions: { ...options, clientIp: '127.0.0.3' } });
  await app.get(NamingService).registerInstance('stock', { ip: '127.0.0.1', port: 3000 });
  await eventually(async () => (await app.get(NacosAdmin).acknowledgements('orders.yaml')).length === 2);
  return { NACOS_SERVER_ADDR: nacos.serverAddr, PATH: `${process.cwd()}:${process.env.PATH}` };
}

test.each(pages)(
  'the commands of $page succeed, in their order',
  async ({ commands }) => {
    const env = await setUp();
    for (const [index, line] of commands.entries()) {
      if (line.includes('next.yaml')) writeFileSync('next.yaml', `db.url: pg://${index + 1}`);
      const adapted = line
        .replaceAll("'", '')
        .replace('10.0.0.7', '127.0.0.1')
        .replace(/^serve .*/, '$& --port 0')
        .replace(/^config rollout .*/, '$& --bake 100ms');
      const command = startCommand(adapted, { env });
      if (line.startsWith('serve'))
        await eventually(() => command.output.stdout !== '').then(() => command.interrupt());
      const { code, stdout, stderr } = await command.done;
      expect(code === 0 ? 'done' : `${line}: ${code}\n${stdout}${stderr}`).toBe('done');
    }
  },
  120_000,
);
