// Fetches the official clients, Spring Cloud Alibaba and Dubbo, then runs the tests in a network namespace that has only
// loopback: Dubbo and the Node client listen on every interface. Needs Linux, JDK 17, Maven, and root or user namespaces.
// With --given-server, it runs against the server of NACOS_SERVER_ADDR: the deploy with a Spring caller, or if `nacos-3`
// or `rollout` follows, that suite with the newest Java client.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';

/** 3.2.1 is the newest that Maven could resolve: for 3.2.2 to 3.3.0 it did not find `nacos-client-basic`. */
const JAVA_CLIENT_VERSIONS = ['2.5.1', '3.0.3', '3.2.1'];
const COPY_DEPENDENCIES = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies';

const args = process.argv.slice(2);
const usesGivenServer = args.includes('--given-server');
if (usesGivenServer && !process.env.NACOS_SERVER_ADDR) throw new Error('--given-server needs NACOS_SERVER_ADDR.');

const work = resolve('node_modules/.cache/interop');
const run = (command, commandArgs, cwd) => execFileSync(command, commandArgs, { cwd, stdio: 'inherit' });

function buildJava(source, name, files, ...mavenArgs) {
  const folder = join(work, name);
  cpSync(join('test/interop', source), folder, { recursive: true });
  run('mvn', ['--batch-mode', '--quiet', ...mavenArgs, '-DoutputDirectory=lib', COPY_DEPENDENCIES], folder);
  run(
    'javac',
    ['-encoding', 'UTF-8', '-proc:none', '-parameters', '-cp', 'lib/*', '-sourcepath', '.', '-d', '.', ...files],
    folder,
  );
}

function buildJavaClient(version) {
  const driver = version.startsWith('3.') ? 'Nacos3Driver.java' : 'Driver.java';
  buildJava('java-client', `java-${version}`, [driver], `-Dnacos.version=${version}`);
}

function buildOfficialClients() {
  for (const version of JAVA_CLIENT_VERSIONS) buildJavaClient(version);
  cpSync('test/interop/node-client', join(work, 'node'), { recursive: true });
  run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'], join(work, 'node'));
}

rmSync(work, { recursive: true, force: true });
const givenSuite = ['nacos-3', 'rollout'].find((name) => args.includes(name)) ?? 'spring-deploy';
if (usesGivenServer && givenSuite !== 'spring-deploy') buildJavaClient(JAVA_CLIENT_VERSIONS.at(-1));
else buildJava('spring-app', 'spring', ['Shop.java', 'Catalog.java', 'CatalogCaller.java']);
if (!usesGivenServer) {
  buildJava('dubbo-provider', 'dubbo', ['Billing.java', 'AccountService.java', 'StatusService.java']);
  buildOfficialClients();
}

const isolate = ['unshare', '--net', ...(process.getuid() === 0 ? [] : ['--map-root-user'])];
const withLoopback = ['sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
const jest = ['npm', 'run', 'jest', '--', '--config', 'test/interop/jest.config.js'];
const [command, ...commandArgs] = usesGivenServer
  ? [...jest, givenSuite]
  : [...isolate, ...withLoopback, ...jest, ...args];
const { status, error } = spawnSync(command, commandArgs, {
  stdio: 'inherit',
  env: {
    ...process.env,
    NACOS_SERVER_ADDR: usesGivenServer ? process.env.NACOS_SERVER_ADDR : '',
    INTEROP_DIR: work,
    INTEROP_JAVA_VERSIONS: JAVA_CLIENT_VERSIONS.join(','),
    INTEROP_GIVEN_SERVER: usesGivenServer ? '1' : '',
  },
});
if (error) throw error;
process.exitCode = status ?? 1;
