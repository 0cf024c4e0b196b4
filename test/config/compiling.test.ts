import { expect, test } from '@jest/globals';
import { build } from 'esbuild';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { tempDir } from '../support/cleanup.js';
import { nacosWith } from './support.js';

function runNode(args: string[], env = {}) {
  return new Promise<string>((resolve) =>
    execFile(process.execPath, args, { env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve(error ? `failed: ${stdout}${stderr}` : stdout),
    ),
  );
}

test('every parser works from a minified single-file bundle', async () => {
  const nacos = await nacosWith({
    'a.yaml': 'yaml: 1.10',
    'a.properties': 'properties=2',
    'a.json': '{"json": 3}',
    'a.xml': '<xml>4</xml>',
  });
  const outfile = join(tempDir(), 'app.cjs');
  await build({
    entryPoints: [join(process.env.TEST_BUILD_DIR!, 'test/apps/config-formats.js')],
    outfile,
    bundle: true,
    minify: true,
    platform: 'node',
    logLevel: 'error',
    // What Nest loads only if it is installed.
    external: ['@nestjs/microservices', '@nestjs/websockets', '@nestjs/platform-*', 'class-*'],
  });

  expect(await runNode([outfile], { NACOS_SERVER_ADDR: nacos.serverAddr })).toBe(
    '[{"yaml":1.1,"properties":"2","json":3,"xml":"4"},"1.10"]\n',
  );
});

test('reads are typed from a schema with no cast', async () => {
  const flags =
    '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2023 --lib es2023 --types node --experimentalDecorators';

  expect(await runNode(['node_modules/typescript/bin/tsc', ...flags.split(' '), 'test/apps/config-types.ts'])).toBe('');
}, 300_000);
