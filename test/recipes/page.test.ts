import { expect, test } from '@jest/globals';
import { readdirSync, readFileSync } from 'node:fs';

const page = ['recipes', 'config-in-git'].map((name) => readFileSync(`docs/${name}.md`, 'utf8')).join('');
const shown = new Map(
  Array.from(page.matchAll(/<!-- (\S+) -->\n\n```ts\n(.*?)```/gs), ([, file, code]) => [file, code]),
);
const files = readdirSync('sample/recipes').map((name) => `sample/recipes/${name}`);

test('the page shows every recipe, and no code that is not one', () => {
  expect([...shown.keys()].sort()).toEqual(files.sort());
  expect(page.match(/```ts\n/g)).toHaveLength(files.length);
});

test.each(files)('the page shows %s as it is', (file) => {
  expect(shown.get(file)).toBe(readFileSync(file, 'utf8'));
});
