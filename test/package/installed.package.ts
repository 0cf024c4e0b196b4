import { execFile, execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { build } from 'esbuild';
import { setEnv } from '../support/cleanup.js';
import { startUnderWatcher, WATCHERS } from './edit-loop.js';

const root = mkdtempSync(join(tmpdir(), 'nacos-nest-package-'));
afterAll(() => rmSync(root, { recursive: true, force: true }), 120_000);

async function run(cwd: string, command: string, ...args: string[]) {
  const { stdout, stderr } = await promisify(execFile)(command, args, {
    cwd,
    env: process.env,
    timeout: 500_000,
  }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout + stderr;
}

/** This Node, and those in the folders that `MORE_NODES` lists. */
const NODES = [dirname(process.execPath), ...(process.env.MORE_NODES?.split(delimiter) ?? [])].map((folder) => ({
  folder,
  version: execFileSync(join(folder, 'node'), ['--version'], { encoding: 'utf8' }).trim(),
}));

/** The level is stated because `npm run -s` hands its own on, which would hide every warning. */
function install(dir: string, ...packages: string[]) {
  return run(dir, 'npm', 'install', '--no-audit', '--no-fund', '--loglevel=warn', ...packages);
}

const { name: ownName, dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const OUR_PACKAGES = new RegExp(`(${[ownName, ...Object.keys(dependencies)].join('|')})@`);

const NEST = ['common', 'core', 'platform-express', 'testing'];
const SHARED = ['axios', 'rxjs', 'reflect-metadata', 'jest@30', 'ts-jest@29', '@types/node@20'];
const HOSTS = {
  'Nest 11, CommonJS': {
    type: 'commonjs',
    packages: [
      ...NEST.map((name) => `@nestjs/${name}@11`),
      '@nestjs/schedule@6',
      '@nestjs/axios@4',
      '@nestjs/config@4',
      'typescript@5',
    ],
    tools: ['@nestjs/cli@11', '@swc/cli', '@swc/core', 'chokidar'],
  },
  'Nest 12, ESM': {
    type: 'module',
    packages: [...[...NEST, 'schedule', 'axios', 'config'].map((name) => `@nestjs/${name}@12`), 'typescript@~6.0'],
    tools: ['@nestjs/cli@12', '@swc/cli', '@swc/core', 'chokidar'],
  },
};

/** An app that has all but our package. */
async function createApp(host: keyof typeof HOSTS) {
  const { type, packages } = HOSTS[host];
  const dir = mkdtempSync(join(root, 'app-'));
  cpSync('test/package/app', dir, { recursive: true });
  const jest = {
    testRegex: '\\.spec\\.ts$',
    transform: { '\\.ts$': ['ts-jest', { useESM: type === 'module' }] },
    extensionsToTreatAsEsm: type === 'module' ? ['.ts'] : [],
    moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  };
  const compilerOptions = {
    module: 'nodenext',
    target: 'ES2023',
    types: ['node'],
    rootDir: '.',
    outDir: 'dist',
    strict: true,
    isolatedModules: true,
    experimentalDecorators: true,
    emitDecoratorMetadata: true,
  };
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ private: true, type, jest }));
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify({ compilerOptions, include: ['src'] }));
  await install(dir, ...packages, ...SHARED);
  return dir;
}

let tarball: string;
beforeAll(async () => {
  await run('.', 'npm', 'pack', '--pack-destination', root);
  tarball = join(
    root,
    readdirSync(root).find((name) => name.endsWith('.tgz'))!,
  );
});

describe('the tarball', () => {
  it('is clean by publint', async () => {
    expect(await run('.', 'npx', 'publint', '--strict', tarball)).toContain('All good');
  });

  it('has the right types for every resolver, by attw', async () => {
    expect(await run('.', 'npx', 'attw', tarball)).toContain('No problems found');
  });
});

describe.each(Object.keys(HOSTS) as (keyof typeof HOSTS)[])('in an app of %s', (host) => {
  const ANSWER = 'limit 7 in east\n';
  let dir: string;
  beforeAll(async () => {
    dir = await createApp(host);
    await install(dir, tarball);
    // With no skipLibCheck, so that our declarations are checked too.
    await run(dir, 'npx', 'tsc');
  });

  /** Replaces our package. npm also warns of the app's own packages and of its settings, which are not ours. */
  async function warningsOfInstall(source: string) {
    rmSync(join(dir, 'node_modules/nacos-nest'), { recursive: true });
    const output = await install(dir, source);
    expect(output).toMatch(/(added|changed) \d+ package/);
    return output.split('\n').filter((line) => OUR_PACKAGES.test(line));
  }

  describe.each(NODES)('on Node $version', ({ folder, version }) => {
    beforeEach(() => setEnv({ PATH: folder + delimiter + process.env.PATH }));

    it('installs with no warning', async () => {
      expect(await run(dir, 'node', '--version')).toBe(`${version}\n`);
      expect(await warningsOfInstall(tarball)).toEqual([]);
    });

    it('boots, calls by name and exits', async () => {
      expect(await run(dir, 'node', 'dist/src/main.js')).toBe(ANSWER);
    });

    it('lets registerAs namespaces and lazily loaded handlers follow Nacos, and names a cycle', async () => {
      expect(JSON.parse(await run(dir, 'node', 'dist/src/config.js'))).toEqual({
        cycle: 'NacosModule -> Settings -> ConfigService -> NacosModule',
        early: [2, 3, 4, 8],
        live: [5, 6, 1, 5],
        set: [7, 7, 7],
        calls: 2,
      });
    });

    it('passes Jest tests', async () => {
      const flags = HOSTS[host].type === 'module' ? ['--experimental-vm-modules'] : [];
      const output = await run(dir, 'node', ...flags, 'node_modules/jest/bin/jest.js');
      expect(output).toMatch(/Tests: +3 passed, 3 total/);
      expect(output).not.toContain('did not exit');
    });

    it('gives the same classes by require and by import', async () => {
      const script =
        "import('nacos-nest').then((esm) => console.log(esm.NacosModule === require('nacos-nest').NacosModule))";
      expect(await run(dir, 'node', '--input-type=commonjs', '-e', script)).toMatch(/^true/);
    });

    it('runs from a minified single file, with no node_modules', async () => {
      const outfile = join(mkdtempSync(join(root, 'bundle-')), 'main.mjs');
      await build({
        entryPoints: [join(dir, 'dist/src/main.js')],
        outfile,
        bundle: true,
        minify: true,
        platform: 'node',
        format: 'esm',
        banner: { js: "import { createRequire as __r } from 'node:module'; const require = __r(import.meta.url);" },
        // What Nest itself loads only if it is there.
        external: ['@nestjs/microservices', '@nestjs/websockets', 'class-transformer', 'class-validator'],
      });
      expect(await run(root, 'node', outfile)).toBe(ANSWER);
    });

    it('has its command', async () => {
      expect(await run(dir, 'npx', '--no', '--', 'nacos-nest', '--help')).toMatch(/doctor/);
    });
  });

  it('names the optional peer that the gRPC resolver needs', async () => {
    const start = "require('nacos-nest/client').NacosClient.start({ enabled: false, naming: { grpcResolver: true } })";
    const script = `${start}.catch((error) => console.log(error.message))`;
    expect(await run(dir, 'node', '--input-type=commonjs', '-e', script)).toContain('npm install @grpc/grpc-js');
  });

  it('installs from a git URL too, with no warning and no native add-on', async () => {
    expect(await warningsOfInstall(`git+${pathToFileURL(resolve('.')).href}`)).toEqual([]);
    expect(await run(dir, 'node', '--no-addons', 'dist/src/main.js')).toBe(ANSWER);
  });

  describe('with the Nest CLI', () => {
    beforeAll(() => install(dir, ...HOSTS[host].tools));

    it.each(WATCHERS)('serves a save with no drain under %s', async (command) => {
      const app = await startUnderWatcher(dir, command);
      await app.save();
      expect(app.output()).toContain('Closing with no drain');
      expect(app.output()).not.toMatch(/EADDRINUSE|Serving for/);
    });
  });
});
