// Child processes cannot use Jest's transform, so the library, the samples and test/apps are compiled once for them.
import { transformFile } from '@swc/core';
import { copyFile, mkdir, mkdtemp, readdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';

export default async function compileForChildProcesses() {
  await mkdir('node_modules/.cache', { recursive: true });
  const out = await mkdtemp(resolve('node_modules/.cache/test-build-'));
  // With the package's name, the samples import it as users do.
  const exports = {
    '.': './lib/index.js',
    './client': './lib/client/index.js',
    './embedded': './tools/embedded/index.js',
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
  process.env.TEST_BUILD_DIR = out;
}
