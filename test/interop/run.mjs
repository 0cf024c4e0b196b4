// Fetches the official clients, then runs the tests in a network namespace that has only loopback: the Node client
// opens a UDP port on every interface, and TCP 7777. Needs Linux, JDK 17, Maven, and root or user namespaces.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';

const JAVA_CLIENT_VERSIONS = ['2.5.1', '3.0.3'];
const COPY_DEPENDENCIES = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies';

const work = resolve('node_modules/.cache/interop');
const run = (command, args, cwd) => execFileSync(command, args, { cwd, stdio: 'inherit' });

rmSync(work, { recursive: true, force: true });
for (const version of JAVA_CLIENT_VERSIONS) {
  const folder = join(work, `java-${version}`);
  cpSync('test/interop/java-client', folder, { recursive: true });
  run(
    'mvn',
    ['--batch-mode', '--quiet', `-Dnacos.version=${version}`, '-DoutputDirectory=lib', COPY_DEPENDENCIES],
    folder,
  );
  run('javac', ['-proc:none', '-cp', 'lib/*', 'Driver.java'], folder);
}
cpSync('test/interop/node-client', join(work, 'node'), { recursive: true });
run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'], join(work, 'node'));

const isolate = ['--net', ...(process.getuid() === 0 ? [] : ['--map-root-user'])];
const withLoopback = ['sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
const jest = ['npm', 'run', 'jest', '--', '--config', 'test/interop/jest.config.js', ...process.argv.slice(2)];
const { status, error } = spawnSync('unshare', [...isolate, ...withLoopback, ...jest], {
  stdio: 'inherit',
  env: { ...process.env, INTEROP_DIR: work, INTEROP_JAVA_VERSIONS: JAVA_CLIENT_VERSIONS.join(',') },
});
if (error) throw error;
process.exitCode = status ?? 1;
