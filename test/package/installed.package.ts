import { execFileSync } from 'node:child_process';
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { build } from 'esbuild';
import ts from 'typescript';
import { setEnv, tempDir } from '../support/cleanup.js';
import { createFolder, install, run, TARBALL } from './commands.js';
import { startUnderWatcher, WATCHERS } from './edit-loop.js';
import { type Host, HOSTS, installHost, manifest, REQUIRED_PEERS } from './hosts.js';

/** This Node, and those in the folders that `MORE_NODES` lists. */
const NODES = [dirname(process.execPath), ...(process.env.MORE_NODES?.split(delimiter) ?? [])].map((folder) => ({
  folder,
  version: execFileSync(join(folder, 'node'), ['--version'], { encoding: 'utf8' }).trim(),
}));

const OUR_PACKAGES = new RegExp(`(${[manifest.name, ...Object.keys(manifest.dependencies)].join('|')})@`);

/** What `nest new` of each major chooses. */
const TOOLCHAINS = {
  11: { type: 'commonjs', typescript: 'typescript@5' },
  12: { type: 'module', typescript: 'typescript@~6.0' },
};

/** An app that has all but our package, and none of the optional peers. */
async function createApp(host: Host) {
  const { type, typescript } = TOOLCHAINS[host.major];
  const dir = createFolder(host.name);
  cpSync('test/package/app', dir, { recursive: true });
  const jest = {
    testRegex: '\\.spec\\.ts$',
    testTimeout: 60_000,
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
  const names = [...REQUIRED_PEERS, '@nestjs/platform-express', '@nestjs/testing'];
  await installHost(dir, host, names, [typescript, 'jest@30', 'ts-jest@29', '@types/node@20']);
  return dir;
}

describe('the tarball', () => {
  it('is clean by publint', async () => {
    expect(await run('.', 'npx', 'publint', '--strict', TARBALL)).toContain('All good');
  });

  it('has the right types for every resolver, by attw', async () => {
    expect(await run('.', 'npx', 'attw', TARBALL)).toContain('No problems found');
  });
});

describe.each(HOSTS)('in an app of the $name', (host) => {
  const ANSWER = 'limit 7 in east\n';
  let dir: string;
  beforeAll(async () => {
    dir = await createApp(host);
    await install(dir, TARBALL);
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

  describe.each(host.end === 'newest' ? NODES : NODES.slice(0, 1))('on Node $version', ({ folder, version }) => {
    beforeEach(() => setEnv({ PATH: folder + delimiter + process.env.PATH }));

    it('installs with no warning', async () => {
      expect(await run(dir, 'node', '--version')).toBe(`${version}\n`);
      expect(await warningsOfInstall(TARBALL)).toEqual([]);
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
      const flags = TOOLCHAINS[host.major].type === 'module' ? ['--experimental-vm-modules'] : [];
      const output = await run(dir, 'node', ...flags, 'node_modules/jest/bin/jest.js');
      expect(output).toMatch(/Tests: +3 passed, 3 total/);
      expect(output).not.toContain('did not exit');
    });

    it('gives the same classes by require and by import', async () => {
      const script =
        "import('nacos-nest').then((esm) => console.log(esm.NacosModule === require('nacos-nest').NacosModule))";
      expect(await run(dir, 'node', '--input-type=commonjs', '-e', script)).toMatch(/^true/);
    });

    it('loads no undici for a script', async () => {
      const script = "import('nacos-nest/client').then(() => console.log(process.moduleLoadList.join()))";
      const loaded = await run(dir, 'node', '-e', script);
      expect(loaded).toContain('NativeModule http,');
      expect(loaded).not.toContain('undici');
    });

    it('loads RxJS for the client, and not for the embedded server or for --version', async () => {
      const listAtExit = "process.on('exit', () => console.log(Object.keys(require.cache).join()))";
      const load = (path: string, ...args: string[]) =>
        run(dir, 'node', '--input-type=commonjs', '-e', `${listAtExit}; import('${path}')`, ...args);
      expect(await load('nacos-nest/client')).toContain('rxjs');
      expect(await load('nacos-nest/embedded')).not.toContain('rxjs');
      const main = `./node_modules/nacos-nest/${manifest.bin['nacos-nest']}`;
      expect((await load(main, 'nacos-nest', '--version')).trim()).toBe(manifest.version);
    });

    it('runs from a minified single file, with no node_modules', async () => {
      const outfile = join(tempDir(), 'main.mjs');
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
      expect(await run(dirname(outfile), 'node', outfile)).toBe(ANSWER);
    });

    it('has its command', async () => {
      expect(await run(dir, 'npx', '--no', '--', 'nacos-nest', '--help')).toMatch(/doctor/);
    });
  });

  it('shows an editor the comments of the options, whose types are inferred', () => {
    const program = ts.createProgram([join(dir, 'node_modules', manifest.name, manifest.types)], {
      module: ts.ModuleKind.NodeNext,
    });
    const checker = program.getTypeChecker();
    const entry = checker.getSymbolAtLocation(program.getSourceFile(program.getRootFileNames()[0])!)!;
    const readComment = (type: string, option: string) => {
      const exported = checker.getAliasedSymbol(checker.tryGetMemberInModuleExports(type, entry)!);
      const property = checker.getDeclaredTypeOfSymbol(exported).getProperty(option)!;
      return ts.displayPartsToString(property.getDocumentationComment(checker));
    };
    expect(readComment('NacosModuleOptions', 'serverAddr')).toContain('127.0.0.1:8848');
    expect(readComment('NamingOptions', 'drainMs')).toContain('8,000');
    expect(readComment('LockOptions', 'leaseMs')).toContain('15,000');
  });

  it('names the optional peer that the gRPC resolver needs', async () => {
    const start = "require('nacos-nest/client').NacosClient.start({ enabled: false, naming: { grpcResolver: true } })";
    const script = `${start}.catch((error) => console.log(error.message))`;
    expect(await run(dir, 'node', '--input-type=commonjs', '-e', script)).toContain('npm install @grpc/grpc-js');
  });

  it('has the same names in each entry point, by import and by require', async () => {
    await installHost(dir, host, ['@nestjs/microservices'], []);
    const entries = Object.keys(manifest.exports).filter((path) => !path.endsWith('.json'));
    // Without the flag, `require` gives the ES module too. Nest 12 does not load with it.
    const flags = TOOLCHAINS[host.major].type === 'commonjs' ? ['--no-experimental-require-module'] : [];
    for (const entry of entries.map((path) => JSON.stringify(join(manifest.name, path)))) {
      const print = (load: string) => `console.log(Object.keys(${load}(${entry})).sort().join())`;
      const names = await run(dir, 'node', '--input-type=module', '-e', print('await import'));
      expect(names).toMatch(/Nacos/);
      expect(await run(dir, 'node', ...flags, '--input-type=commonjs', '-e', print('require'))).toBe(names);
    }
  });

  // The rest depends on npm and on the CLI, and not on the release of Nest.
  if (host.end === 'lowest') return;

  it('installs from a git URL too, with no warning and no native add-on', async () => {
    expect(await warningsOfInstall(`git+${pathToFileURL(resolve('.')).href}`)).toEqual([]);
    expect(await run(dir, 'node', '--no-addons', 'dist/src/main.js')).toBe(ANSWER);
  });

  describe('with the Nest CLI', () => {
    beforeAll(() => install(dir, `@nestjs/cli@${host.major}`, '@swc/cli', '@swc/core', 'chokidar'));

    it.each(WATCHERS)('serves a save with no drain under %s', async (command) => {
      const app = await startUnderWatcher(dir, command);
      await app.save();
      expect(app.output()).toContain('Closing with no drain');
      expect(app.output()).not.toMatch(/EADDRINUSE|Serving for/);
    });
  });
});
