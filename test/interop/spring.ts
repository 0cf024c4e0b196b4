import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { cleanup, tempDir } from '../support/cleanup.js';
import { reservePort } from '../support/ports.js';
import { eventually } from '../support/wait.js';
import { isLoopbackOnly } from './drivers.js';

interface Connection {
  serverAddr?: string;
  namespace?: string;
  username?: string;
  password?: string;
}

/** Starts `spring-app/Shop.java` on loopback. Gives a function that asks one of its `/test` routes. */
export async function startSpring(connection: Connection, properties: Record<string, string> = {}) {
  const { port, output } = await startJvm('spring', 'interop.Shop', connection, {
    'spring.application.name': 'shop',
    'spring.config.import': 'optional:nacos:shop.yaml',
    'stock-service': 'stock',
    ...properties,
  });
  return async (route: string, query: Record<string, string> = {}): Promise<any> => {
    const response = await fetch(`http://127.0.0.1:${port}/test/${route}?${new URLSearchParams(query).toString()}`);
    if (!response.ok) throw new Error(`Spring answered ${route} with ${response.status}:\n${output().slice(-20_000)}`);
    return response.json();
  };
}

/** Starts `dubbo-provider/Billing.java`, with Triple and the classic protocol on ports that this test has not used. */
export async function startDubbo(connection: Connection) {
  // Dubbo refuses a loopback address to bind to, and listens on every interface.
  if (!isLoopbackOnly) throw new Error('Run these tests with `npm run test:interop`, which isolates them.');
  const { serverAddr, username = '', password = '' } = connection;
  return startJvm('dubbo', 'interop.Billing', connection, {
    'spring.application.name': 'billing',
    'dubbo.application.qos-enable': 'false',
    'dubbo.registry.address': `nacos://${serverAddr}?username=${username}&password=${password}`,
    'dubbo.protocols.tri.name': 'tri',
    'dubbo.protocols.tri.port': String(await reservePort()),
    'dubbo.protocols.dubbo.name': 'dubbo',
    'dubbo.protocols.dubbo.port': String(await reservePort()),
  });
}

async function startJvm(folder: string, mainClass: string, connection: Connection, properties: Record<string, string>) {
  const { serverAddr, namespace = '', username = '', password = '' } = connection;
  const all = {
    'server.address': '127.0.0.1',
    'server.port': '0',
    'spring.cloud.nacos.server-addr': serverAddr,
    'spring.cloud.nacos.username': username,
    'spring.cloud.nacos.password': password,
    'spring.cloud.nacos.config.namespace': namespace,
    'spring.cloud.nacos.discovery.namespace': namespace,
    'spring.cloud.nacos.discovery.ip': '127.0.0.1',
    ...properties,
  };
  const home = tempDir();
  // With only loopback, Dubbo registers the address of the host's name.
  const hosts = join(home, 'hosts');
  writeFileSync(hosts, `127.0.0.1 localhost ${hostname()}\n`);
  const jvm = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Dfile.encoding=UTF-8'];
  const files = [`-Duser.home=${home}`, `-Djava.io.tmpdir=${home}`];
  if (isLoopbackOnly) files.push(`-Djdk.net.hosts.file=${hosts}`);
  const child = spawn('java', [...jvm, ...files, '-cp', '.:lib/*', mainClass], {
    cwd: join(process.env.INTEROP_DIR!, folder),
    env: { ...process.env, SPRING_APPLICATION_JSON: JSON.stringify(all) },
  });
  const exited = once(child, 'close');
  const stop = (signal: NodeJS.Signals) => (child.kill(signal), exited);
  cleanup(() => stop('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));

  const LISTENING = /listening on (\d+)\./;
  await eventually(() => LISTENING.test(output) || child.exitCode !== null, 300_000);
  const port = LISTENING.exec(output)?.[1];
  if (!port) throw new Error(`${mainClass} did not start:\n${output}`);
  return { port, stop, output: () => output };
}
