import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from '@jest/globals';
import { transformFile } from '@swc/core';
import { startBackend } from '../calls/helpers.js';
import { startApp, startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';
import { readBlocks } from '../support/manual.mjs';
import { eventually } from '../support/wait.js';

/** A diff gives the file as it is after the edit. */
function examplesOf(readme: string) {
  return Object.fromEntries(
    readBlocks(readme)
      .filter(({ file }) => file)
      .map(({ language, file, code }) => [file, language === 'diff' ? code.replace(/^[+ ]/gm, '') : code]),
  );
}

/** What the README's text asks for around its examples. */
const MAIN = `
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { LimitsController } from './limits.controller.js';
import { StockClient } from './stock.client.js';

@Module({ imports: [AppModule], controllers: [LimitsController], providers: [StockClient] })
class Root {}

const app = await NestFactory.create(Root);
app.enableShutdownHooks();
await app.listen(0, '127.0.0.1');
console.log(JSON.stringify(await app.get(StockClient).item('tea')));
`;

describe('the README', () => {
  it('has examples that compile strictly and do what it says', async () => {
    // Inside the test build, where 'nacos-nest' is the library.
    const dir = join(process.env.TEST_BUILD_DIR!, 'readme');
    const compilerOptions = {
      rootDir: resolve('.'),
      noEmit: true,
      noUnusedParameters: false,
      paths: { 'nacos-nest': [resolve('lib/index.ts')] },
    };
    const tsconfig = {
      extends: resolve('tsconfig.json'),
      compilerOptions,
      files: ['src/main.ts'],
      include: [],
    };
    for (const [file, text] of Object.entries({
      ...examplesOf('README.md'),
      'src/main.ts': MAIN,
      'tsconfig.json': JSON.stringify(tsconfig),
    })) {
      mkdirSync(dirname(join(dir, file)), { recursive: true });
      writeFileSync(join(dir, file), text);
    }
    const compiled = promisify(execFile)(process.execPath, ['node_modules/typescript/bin/tsc', '-p', dir]);
    expect(await compiled.catch((failure) => failure)).toMatchObject({ stdout: '' });

    const nacos = await startNacos({ dir: join(dir, 'config') });
    const stock = await startBackend(({ url }, response) =>
      response.setHeader('Content-Type', 'application/json').end(JSON.stringify({ url })),
    );
    const { naming } = await startApp({ serverAddr: nacos.serverAddr });
    await naming.registerInstance('stock', { ip: '127.0.0.1', port: stock.port });
    for (const file of readdirSync(join(dir, 'src'))) {
      const { code } = await transformFile(join(dir, 'src', file), { configFile: resolve('.swcrc') });
      writeFileSync(join(dir, file.replace(/ts$/, 'js')), code);
    }
    const app = startChild('readme/main.js', { env: { NACOS_SERVER_ADDR: nacos.serverAddr } });
    await app.printed(/{"url":"\/items\/tea"}/);

    await eventually(() => nacos.instances('orders').length === 1);
    const limits = async () => (await fetch(`http://127.0.0.1:${nacos.instances('orders')[0].port}/limits`)).text();
    expect(await limits()).toBe('{"maxItems":5}');
    writeFileSync(join(dir, 'config/orders.yaml'), examplesOf('README.md')['config/orders.yaml'].replace(': 5', ': 9'));
    await eventually(async () => expect(await limits()).toBe('{"maxItems":9}'));
  }, 120_000);

  it('has the same sections in Chinese, with the same code, names, links and figures', () => {
    const outline = (readme: string) =>
      readFileSync(readme, 'utf8')
        .split(/^## /m)
        .map((section) => {
          const prose = section.replace(/^```.*?^```/gms, '').replace(/\]\((#|README).*?\)/g, '');
          return {
            code: section.match(/^```.*?^```/gms)?.map((block) => block.replace(/ +(\/\/|#) (?!src\/).*/g, '')),
            facts: [...new Set(prose.match(/`[^`]+`|\]\(.*?\)|\d+(?:[.,]\d+)*/g))].sort(),
            items: prose.match(/^[-|] /gm)?.length,
          };
        });
    expect(outline('README.zh-CN.md')).toEqual(outline('README.md'));
  });
});
