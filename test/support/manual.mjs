// The pages are the only copy of the manual's code. This reads it for the tests.
import { readdirSync, readFileSync } from 'node:fs';

export const PAGES = readdirSync('docs')
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

/** The code blocks of a page. A block that is a file starts with a comment that names it, which `code` leaves out. */
export function readBlocks(page) {
  const blocks = readFileSync(page, 'utf8').matchAll(/^```(\w*)\n(?: ?(?:\/\/|#) (\S+\.\w+)\n)?(.*?)^```/gms);
  return Array.from(blocks, ([, language, file, code]) => ({ language, file, code }));
}

/** Each page is a project that starts from the README's sources. A path looks like `docs/calls/src/stock.client.ts`. */
export function readProjects() {
  const readmeSources = readBlocks('README.md').filter(({ language }) => language === 'ts');
  const files = PAGES.flatMap((page) =>
    [...readmeSources, ...readBlocks(page)]
      .filter(({ file, language }) => file && language !== 'diff')
      .map(({ file, code }) => [`${page.replace(/\.md$/, '')}/${file}`, code]),
  );
  return new Map(files);
}
