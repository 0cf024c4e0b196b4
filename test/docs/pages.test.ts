import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { PROBLEM_KINDS } from '../../lib/common/problems.js';
import { PAGES, readBlocks, readProjects } from '../support/manual.mjs';
import { locateExample } from './support.js';

const TEXTS = [...PAGES, 'README.md', 'README.zh-CN.md', 'CONTRIBUTING.md', 'CHANGELOG.md'];

const read = (file: string) => readFileSync(file, 'utf8');

const listFiles = (...folders: string[]) =>
  folders
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((file) => join(folder, file)))
    .filter((file) => !/node_modules|\bdist\b|\btarget\b/.test(file) && statSync(file).isFile());

/** As GitHub makes them. */
const listAnchors = (page: string) =>
  Array.from(
    read(page)
      .replace(/^```.*?^```/gms, '')
      .matchAll(/^#+ (.*)/gm),
    ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\p{L}\d_ -]/gu, '')
        .replaceAll(' ', '-'),
  );

const isAlive = (target: string, anchor?: string) =>
  existsSync(target) && (!anchor || listAnchors(target).includes(anchor));

test('no page has a dead link or anchor', () => {
  const dead = TEXTS.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!http)([^)#]*)(?:#([^)]+))?\)/g)]
      .filter(([, path, anchor]) => !isAlive(path ? join(dirname(page), path) : page, anchor))
      .map(([link]) => `${page}: ${link}`),
  );
  expect(dead).toEqual([]);
});

test('the README links to every page', () => {
  expect(PAGES.filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});

test('no message or comment names a page that is gone', () => {
  const dead = listFiles('lib', 'tools', 'sample').flatMap((file) =>
    [...read(file).matchAll(/(docs\/[\w-]+\.md)(?:#([\w-]+))?/g)]
      .filter(([, path, anchor]) => !isAlive(path, anchor))
      .map(([link]) => `${file}: ${link}`),
  );
  expect(dead).toEqual([]);
});

test('no page, sample or message lets npx fetch another package of our name', () => {
  const fetching = /\b(?:npx|npm\s+exec|pnpm\s+dlx|yarn\s+dlx|bunx)\s+(?:(?!--no\s)-\S+\s+)*nacos-nest/;
  const files = [...TEXTS, ...listFiles('lib', 'tools', 'sample')];
  expect(files.filter((file) => fetching.test(read(file)))).toEqual([]);
});

test('every block of TypeScript is a file that a test runs', () => {
  const tests = listFiles('test')
    .filter((file) => file.endsWith('.ts'))
    .map(read)
    .join();
  const notRun = PAGES.flatMap((page) =>
    readBlocks(page)
      .filter(({ language }) => language === 'ts')
      .map(({ file }) => `${basename(page, '.md')}/${file}`)
      .filter((path, index, paths) => paths.indexOf(path) < index || !tests.includes(`${path}'`)),
  );
  expect(notRun).toEqual([]);
});

test('the code of the pages passes the type check of an app from `nest new`', async () => {
  const entries = { '': 'lib', '/client': 'lib/client', '/microservices': 'lib/calls/tcp', '/*': 'tools/*' };
  const paths = Object.entries(entries).map(([name, folder]) => [`nacos-nest${name}`, [resolve(folder, 'index.ts')]]);
  const compilerOptions = {
    rootDir: resolve('.'),
    noEmit: true,
    noUnusedParameters: false,
    paths: Object.fromEntries(paths),
  };
  const sources = [...readProjects().keys()].filter((path) => path.endsWith('.ts')).map((path) => `../${path}`);
  const files = [...sources, 'globals.d.ts'];
  const globals = ['it', 'expect'].map((name) => `declare const ${name}: typeof import('@jest/globals').${name};`);
  writeFileSync(locateExample('globals.d.ts'), globals.join('\n'));
  const tsconfig = locateExample('tsconfig.json');
  writeFileSync(tsconfig, JSON.stringify({ extends: resolve('tsconfig.json'), compilerOptions, files, include: [] }));

  const compiled = promisify(execFile)(process.execPath, ['node_modules/typescript/bin/tsc', '-p', tsconfig]);
  expect(await compiled.catch((failure) => failure)).toMatchObject({ stdout: '' });
}, 240_000);

test('the page on operations has every kind of problem', () => {
  expect(PROBLEM_KINDS.filter((kind) => !read('docs/operations.md').includes(`\`${kind}\``))).toEqual([]);
});
