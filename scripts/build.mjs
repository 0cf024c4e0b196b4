// Builds the dual package: ES modules into dist/esm, CommonJS into dist/cjs.
import { execFileSync } from 'node:child_process';
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { rollup } from 'rollup';

const ENTRIES = [
  'lib/index',
  'lib/client/index',
  'lib/calls/tcp/index',
  'tools/embedded/index',
  'tools/testing/index',
  'tools/cli/main',
];

// An app would compile all of valibot at its start, for the tenth that we use. The CommonJS build and the types import it.
const VALIBOT = fileURLToPath(import.meta.resolve('valibot'));
const VALIBOT_LICENCE = readFileSync(join(VALIBOT, '../../LICENSE.md'), 'utf8');

const run = (...args) => execFileSync(process.execPath, args, { stdio: 'inherit' });

/**
 * One character beyond ASCII makes Node decode a whole file slowly, and keep it at two bytes a character. The escape means
 * the same in a string, a pattern and a comment. It would not in `String.raw`, so write it there yourself.
 */
const escapeNonAscii = (code) =>
  code.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/**
 * Left alone, Rollup cuts the client wherever a tool or a parser shares only a part of it, and an app loads every piece. Two
 * cuts are worth a file: the embedded server starts without the client, and `--version` without anything.
 */
function chooseChunk(dir, id, getModuleInfo) {
  const isImportedBy = (entry) => {
    const importers = new Set([id]);
    for (const each of importers) for (const importer of getModuleInfo(each).importers) importers.add(importer);
    return importers.has(join(dir, `${entry}.js`));
  };
  if (id === join(dir, 'lib/common/version.js')) return 'version';
  if (!isImportedBy('lib/client/index')) return undefined;
  return isImportedBy('tools/embedded/index') ? 'common' : 'client';
}

/** Node takes about a millisecond to load an ES module, so an app starts sooner on a few large ones. */
async function joinModules(dir) {
  const bundle = await rollup({
    input: Object.fromEntries(ENTRIES.map((entry) => [entry, join(dir, `${entry}.js`)])),
    plugins: [
      { name: 'valibot', resolveId: (id) => (id === 'valibot' ? VALIBOT : null) },
      { name: 'ascii', renderChunk: escapeNonAscii },
    ],
    external: (id) => id.endsWith('.cjs') || (id !== 'valibot' && !id.startsWith('.') && !isAbsolute(id)),
    // What TypeScript's decorator helpers take `this` for in an ES module.
    context: '(void 0)',
  });
  for (const file of readdirSync(dir, { recursive: true })) if (file.endsWith('.js')) rmSync(join(dir, file));
  await bundle.write({
    dir,
    chunkFileNames: 'chunks/[name].js',
    manualChunks: (id, { getModuleInfo }) => chooseChunk(dir, id, getModuleInfo),
    minifyInternalExports: false,
    hoistTransitiveImports: false,
    banner: ({ moduleIds }) =>
      moduleIds.includes(VALIBOT) ? `/*! Holds parts of valibot.\n\n${VALIBOT_LICENCE}*/` : '',
  });
}

/** Puts the finished page in place of the module that bundles it, so that users need none of its libraries. */
function embedConsolePage(dir, declaration) {
  const body = `${declaration} = async () => (${consolePage});\n`;
  writeFileSync(join(dir, 'tools/embedded/console/assets.js'), body);
}

/** With its `@internal` constructor stripped, a class would be declared with one that takes nothing, and then throws. */
function closeInternalConstructors(dir) {
  const withInternalConstructor = /^export class (\w+)(?:(?!^})[^])*@internal.*\n {2}constructor/gm;
  for (const file of readdirSync(dir, { recursive: true }).filter((each) => each.endsWith('.d.ts'))) {
    const source = readFileSync(file.replace(/\.d\.ts$/, '.ts'), 'utf8');
    for (const [, name] of source.matchAll(withInternalConstructor)) {
      // Not `private`, which Nest's `Type` would refuse as a token.
      const closed = `$&    constructor(notForUsers: 'inject it, or use NacosClient.start()');\n`;
      const start = new RegExp(`^export declare class ${name}\\b.*\\n`, 'm');
      writeFileSync(join(dir, file), readFileSync(join(dir, file), 'utf8').replace(start, closed));
    }
  }
}

const consolePage = execFileSync(process.execPath, ['scripts/bundle-console.mjs'], { maxBuffer: Infinity }).toString();
rmSync('dist', { recursive: true, force: true });
run('node_modules/@nestjs/cli/bin/nest.js', 'build');
embedConsolePage('dist/esm', 'export const loadAssets');
await joinModules(resolve('dist/esm'));
run('node_modules/typescript/bin/tsc', '--project', 'tsconfig.cjs.json');
embedConsolePage('dist/cjs', 'exports.loadAssets');
for (const dir of ['dist/esm', 'dist/cjs']) closeInternalConstructors(dir);
// TypeScript leaves `import.meta` as it is, and in CommonJS that is a syntax error.
const loader = 'dist/cjs/lib/common/optional-peer.js';
writeFileSync(loader, readFileSync(loader, 'utf8').replace('import.meta.url', '__filename'));
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
// TypeScript does not copy a source that is JavaScript already.
const telemetry = 'lib/common/optional-telemetry.cjs';
for (const dir of ['dist/esm', 'dist/cjs']) copyFileSync(telemetry, join(dir, telemetry));
