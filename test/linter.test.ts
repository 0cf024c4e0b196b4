import { expect, test } from '@jest/globals';
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { tempDir } from './support/cleanup.js';

/** What the project's rules say of files that each import a type from one other. */
function lint(imports: Record<string, string>) {
  const cwd = tempDir();
  copyFileSync('.oxlintrc.json', join(cwd, '.oxlintrc.json'));
  for (const [path, from] of Object.entries(imports)) {
    mkdirSync(join(cwd, dirname(path)), { recursive: true });
    writeFileSync(join(cwd, path), `import type { A as B } from '${from}';\nexport type A = B[];\n`);
  }
  return spawnSync(resolve('node_modules/.bin/oxlint'), ['--format=unix'], { cwd, encoding: 'utf8' });
}

test.each([
  ['a cycle of types', { 'lib/common/a.ts': './b.js', 'lib/common/b.ts': './a.js' }, 'no-cycle'],
  ['an import upwards', { 'lib/common/a.ts': '../config/b.js' }, 'no-restricted-imports'],
  ['an import of a sibling subject', { 'lib/calls/a.ts': '../admin/b.js' }, 'no-restricted-imports'],
  ['an import of a tool', { 'lib/index.ts': '../tools/b.js' }, 'no-restricted-imports'],
])('the linter refuses %s', (_, imports, rule) => {
  expect(lint(imports)).toMatchObject({ status: 1, stdout: expect.stringContaining(rule) });
});

test('the linter takes an import downwards', () => {
  expect(lint({ 'lib/calls/a.ts': '../common/b.js' }).status).toBe(0);
});
