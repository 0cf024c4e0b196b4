import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from '@jest/globals';
import { transformFile } from '@swc/core';
import { startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';
import { eventually } from '../support/wait.js';

/** Each example starts with a comment that names its file. */
function examplesOf(readme: string) {
  const blocks = readFileSync(readme, 'utf8').matchAll(/^```(?:ts|yaml)\n(?:\/\/|#) (\S+)\n(.*?)^```/gms);
  return Object.fromEntries([...blocks].map(([, file, code]) => [file, code]));
}

describe('the README', () => {
  it('has examples that compile strictly and do what it says', async () => {
    // Inside the test build, where 'nacos-nest' is the library.
    const dir = join(process.env.TEST_BUILD_DIR!, 'readme');
    const compilerOptions = { rootDir: resolve('.'), noEmit: true, paths: { 'nacos-nest': [resolve('lib/index.ts')] } };
    const tsconfig = {
      extends: resolve('tsconfig.json'),
      compilerOptions,
      files: ['src/main.ts', 'src/stock.ts'],
      include: [],
    };
    for (const [file, text] of Object.entries({
      ...examplesOf('README.md'),
      'tsconfig.json': JSON.stringify(tsconfig),
    })) {
      mkdirSync(dirname(join(dir, file)), { recursive: true });
      writeFileSync(join(dir, file), text);
    }
    const compiled = promisify(execFile)(process.execPath, ['node_modules/typescript/bin/tsc', '-p', dir]);
    expect(await compiled.catch((failure) => failure)).toMatchObject({ stdout: '' });

    const nacos = await startNacos({ dir: join(dir, 'config') });
    const env = { NACOS_SERVER_ADDR: nacos.serverAddr, PORT: '0' };
    for (const name of ['stock', 'main']) {
      const { code } = await transformFile(join(dir, `src/${name}.ts`), { configFile: resolve('.swcrc') });
      writeFileSync(join(dir, `${name}.js`), code);
      startChild(`readme/${name}.js`, { env });
    }
    await eventually(() => nacos.instances('orders').length + nacos.instances('stock').length === 2, 45_000);
    const offer = async () => (await fetch(`http://127.0.0.1:${nacos.instances('orders')[0].port}/orders`)).text();
    expect(await offer()).toBe('{"available":5}');
    writeFileSync(join(dir, 'config/orders.yaml'), examplesOf('README.md')['config/orders.yaml'].replace(': 5', ': 9'));
    await eventually(async () => expect(await offer()).toBe('{"available":9}'));
  }, 120_000);

  it('has the same examples in Chinese', () => {
    const codeOf = (readme: string) =>
      JSON.stringify(examplesOf(readme), (_, value) => value.replace?.(/ \/\/ .*/g, '') ?? value);
    expect(codeOf('README.zh-CN.md')).toBe(codeOf('README.md'));
    expect(Object.keys(examplesOf('README.md'))).toEqual(['src/main.ts', 'config/orders.yaml', 'src/stock.ts']);
  });

  it('and the manual have no dead link', () => {
    const anchorsOf = (page: string) =>
      [...readFileSync(page, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    const pages = ['README.md', 'README.zh-CN.md', ...readdirSync('docs').map((page) => join('docs', page))];
    const dead = pages.flatMap((page) =>
      [...readFileSync(page, 'utf8').matchAll(/\]\((?!http)([^)#]*)(?:#([^)]+))?\)/g)]
        .filter(([, path, anchor]) => {
          const target = path ? join(dirname(page), path) : page;
          return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
        })
        .map(([link]) => `${page}: ${link}`),
    );
    expect(dead).toEqual([]);
  });
});
