// Bundles the console's page, and prints its script and style sheet as JSON.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const { outputFiles, metafile } = await build({
  absWorkingDir: root,
  entryPoints: ['tools/console/main.tsx', 'tools/console/page.css'],
  outdir: 'dist',
  bundle: true,
  minify: true,
  target: 'es2022',
  metafile: true,
  write: false,
});

/** The licences of the bundled libraries ask that their text goes with every copy. */
function licences() {
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
  return [...new Set(folders)].map((folder) => {
    const file = readdirSync(join(root, folder)).find((name) => /^licen[cs]e/i.test(name));
    return `/*! ${folder.split('node_modules/').at(-1)}\n${readFileSync(join(root, folder, file), 'utf8')}*/\n`;
  });
}

const textOf = (extension) => outputFiles.find(({ path }) => path.endsWith(extension)).text;
process.stdout.write(JSON.stringify({ script: textOf('.js') + licences().join(''), style: textOf('.css') }));
