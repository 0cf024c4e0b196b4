import { readFileSync } from 'node:fs';

/** The examples of a README, by file. Each starts with a comment that names its file. */
export function readExamples(readme: string) {
  const blocks = readFileSync(readme, 'utf8').matchAll(/^```(ts|yaml|diff)\n ?(?:\/\/|#) (\S+)\n(.*?)^```/gms);
  return [...blocks].map(([, language, file, code]) => ({ file, code, isDiff: language === 'diff' }));
}
