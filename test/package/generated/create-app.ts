import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readBlocks } from '../../support/manual.mjs';
import { createFolder, install, run, TARBALL } from '../commands.js';

/** What the newest `nest new` generates, with its packages. */
export async function generateApp() {
  const parent = createFolder('generated');
  const dir = join(parent, 'orders');
  rmSync(dir, { recursive: true, force: true });
  // With no install and no prompt, it does not offer to link the app to an account of its instrument.
  const flags = ['--no-interactive', '--skip-install', '--skip-skills', '--skip-git', '--package-manager=npm'];
  await run(parent, 'npx', '--yes', '--prefer-online', '@nestjs/cli@latest', 'new', 'orders', ...flags);
  await install(dir);
  // Fails before any app runs if the variable that keeps the instrument from its public collector is gone.
  await run(dir, 'grep', '-rq', 'process.env.OBSERVE_ENDPOINT', 'node_modules/@nestjs/observe');
  return dir;
}

function insertAfter(file: string, place: string | RegExp, text: string) {
  const before = readFileSync(file, 'utf8');
  const after = before.replace(place, (found) => found + text);
  if (after === before) throw new Error(`${file} has no ${place}`);
  writeFileSync(file, after);
}

/** Puts each added line after the line that it follows in the diff. */
function applyDiff(file: string, diff: string) {
  for (const [, context, added] of diff.matchAll(/^ (.*\n)((?:\+.*\n)+)/gm)) {
    insertAfter(file, context, added.replace(/^\+/gm, ''));
  }
}

/** Writes a source file, and lists its controllers and providers in the app's module. */
export function addSource(dir: string, file: string, code: string) {
  mkdirSync(dirname(join(dir, file)), { recursive: true });
  writeFileSync(join(dir, file), code);
  const module = join(dir, 'src/app.module.ts');
  for (const [, name] of code.matchAll(/^export class (\w+)/gm)) {
    insertAfter(module, /^/, `import { ${name} } from '${file.replace(/^src(.*)ts$/, '.$1js')}';\n`);
    insertAfter(module, name.endsWith('Controller') ? 'controllers: [' : 'providers: [', `${name}, `);
  }
}

export async function followReadme(dir: string) {
  const readme = readFileSync('README.md', 'utf8');
  const { dependencies } = JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'));
  const [major] = /\d+/.exec(dependencies['@nestjs/core'])!;
  const command = new RegExp(`^npm install \\S+\\.tgz (.*?) +# Nest ${major}$`, 'm').exec(readme);
  if (!command) throw new Error(`The README does not say what to install on Nest ${major}.`);
  await install(dir, TARBALL, ...command[1].split(' '));

  for (const { language, file, code } of readBlocks('README.md').filter((block) => block.file)) {
    if (language === 'diff') applyDiff(join(dir, file), code);
    else addSource(dir, file, code);
  }
  const [, statement, file] = /Add\s+`(app\.\w+\(\))`\s+to\s+`(.*?)`/.exec(readme)!;
  insertAfter(join(dir, file), /NestFactory\.create\(.*?\);\n/s, `  ${statement};\n`);
}
