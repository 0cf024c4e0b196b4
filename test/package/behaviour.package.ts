// Runs the ordinary tests on other releases of the peers. They run in a copy of the sources that has those releases in
// its node_modules, so that Jest and every child process find them with no special resolver.
import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { setEnv } from '../support/cleanup.js';
import { createFolder, install, run } from './commands.js';
import { type Host, HOSTS, installHost, manifest, PEERS, RELEASED_WITH_CORE } from './hosts.js';

const SOURCES = ['lib', 'tools', 'test', 'sample', 'docs', 'README.md', '.swcrc', 'jest.config.js', 'tsconfig.json'];

const listTests = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.test.ts'))
    .map((file) => join(folder, file));

const importsPeer = (file: string) => /from '(@nestjs\/|class-)/.test(readFileSync(file, 'utf8'));

const TESTS = [
  ...['test/nest', 'test/calls', 'test/coordination/election', 'test/registration'].flatMap(listTests),
  // Most tests of config are about documents and values, where no peer plays a part.
  ...listTests('test/config').filter(importsPeer),
  'test/package/behaviour/host.check.ts',
];

// The copies lie below this link, and find the tools of the tests through it.
const toolsLink = join(createFolder('behaviour'), 'node_modules');
rmSync(toolsLink, { force: true });
symlinkSync(resolve('node_modules'), toolsLink);

/** The SDK must share the copy's `@opentelemetry/api`. The one that the tests use asks for a newer API than it needs. */
function installTelemetrySdk(dir: string, host: Host) {
  const packages = Object.entries<string>(manifest.devDependencies)
    .filter(([name]) => name.startsWith('@opentelemetry/') && !PEERS.includes(name))
    .map(([name, range]) => `${name}@${host.end === 'newest' ? 'latest' : range}`);
  return install(dir, '--legacy-peer-deps', ...packages);
}

async function createCopy(host: Host) {
  const dir = createFolder(`behaviour/${host.name}`);
  for (const source of SOURCES) {
    rmSync(join(dir, source), { recursive: true, force: true });
    cpSync(source, join(dir, source), { recursive: true });
  }
  const { type, version, dependencies, devDependencies } = manifest;
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ private: true, type, version, dependencies }));
  const names = [...PEERS, ...Object.keys(devDependencies).filter((name) => RELEASED_WITH_CORE.test(name))];
  // Jest's settings want this release of path-to-regexp at the top.
  const versions = await installHost(dir, host, names, [`@nestjs/terminus@${host.major}`, 'path-to-regexp@8']);
  await installTelemetrySdk(dir, host);
  return { dir, versions };
}

describe.each(HOSTS)('the behaviour tests on the $name', (host) => {
  let copy: Awaited<ReturnType<typeof createCopy>>;
  beforeAll(async () => {
    copy = await createCopy(host);
  });

  async function expectToPass(isInstrumented: boolean) {
    setEnv({ EXPECTED_HOST: JSON.stringify({ versions: copy.versions, isInstrumented }) });
    const flags = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'];
    const config = ['--config', 'test/package/behaviour/jest.config.js'];
    const output = await run(
      copy.dir,
      'node',
      ...flags,
      resolve('node_modules/jest/bin/jest.js'),
      ...config,
      '--runTestsByPath',
      ...TESTS,
    );
    expect(output).toContain(`Test Suites: ${TESTS.length} passed, ${TESTS.length} total`);
  }

  it('pass', () => expectToPass(false));

  if (host === HOSTS.at(-1)) it('pass with every provider behind a Proxy', () => expectToPass(true));
});
