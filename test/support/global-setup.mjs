// Child processes cannot use Jest's so the library, the samples, test/apps and the
// manual's code are compiled once for them.
import { transformFile } from '@swc/core';
import { copyFile, mkdir, mkdtemp, readdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { readProjects } from './manual.mjs';

export default async function compileForChildProcesses() {
  await mkdir('node_modules/.cache', { recursive: true });
  const out = await mkdtemp(resolve('node_modules/.cache/test-build-'));
  // With the package's name, the samples import it as users do.
  const exports = {
    '.': './lib/index.js',
    './client': './lib/client/index.js',
    './embedded': './tools/embedded/index.js',
    './microservices': './lib/calls/tcp/index.js',
    './testing': './tools/testing/index.js',
  };
  await writeFile(join(out, 'package.json'), JSON.stringify({ name: 'nacos-nest', type: 'module', exports }));
  for (const folder of ['lib', 'tools', 'test', 'sample']) {
    const files = (await readdir(folder, { recursive: true })).filter((file) =>
      /(?<!\.test|\.d)\.ts$|\.cjs$/.test(file),
    );
    await Promise.all(
      files
        .filter((file) => !file.includes('node_modules'))
        .map(async (file) => {
          const target = join(out, folder, file.replace(/\.ts$/, '.js'));
          await mkdir(dirname(target), { recursive: true });
          if (file.endsWith('.cjs')) await copyFile(join(folder, file), target);
          else await writeFile(target, (await transformFile(join(folder, file))).code);
        }),
    );
  }
  for (const [path, text] of readProjects()) {
    const target = join(out, path);
    await mkdir(dirname(target), { recursive: true });
    await writeFile(target, text);
    if (!path.endsWith('.ts')) continue;
    const { code } = await transformFile(target, { configFile: resolve('.swcrc') });
    await writeFile(target.replace(/\.ts$/, '.js'), code);
  }
  process.env.TEST_BUILD_DIR = out;
}
