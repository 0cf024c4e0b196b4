import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { cleanup, tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';

interface Connection {
  serverAddr?: string;
  namespace?: string;
  username?: string;
  password?: string;
}

/** Starts `spring-app/Shop.java` on loopback. Gives a function that asks one of its `/test` routes. */
export async function startSpring(connection: Connection, properties: Record<string, string>) {
  const { serverAddr, namespace = '', username = '', password = '' } = connection;
  const all = {
    'spring.application.name': 'shop',
    'server.address': '127.0.0.1',
    'server.port': '0',
    'spring.cloud.nacos.server-addr': serverAddr,
    'spring.cloud.nacos.username': username,
    'spring.cloud.nacos.password': password,
    'spring.cloud.nacos.config.namespace': namespace,
    'spring.cloud.nacos.discovery.namespace': namespace,
    'spring.cloud.nacos.discovery.ip': '127.0.0.1',
    'spring.config.import': 'optional:nacos:shop.yaml',
    'stock-service': 'stock',
    ...properties,
  };
  const home = tempDir();
  const jvm = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', `-Duser.home=${home}`, `-Djava.io.tmpdir=${home}`];
  const child = spawn('java', [...jvm, '-Dfile.encoding=UTF-8', '-cp', '.:lib/*', 'interop.Shop'], {
    cwd: join(process.env.INTEROP_DIR!, 'spring'),
    env: { ...process.env, SPRING_APPLICATION_JSON: JSON.stringify(all) },
  });
  const exited = once(child, 'close');
  cleanup(() => (child.kill('SIGKILL'), exited));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));

  const LISTENING = /listening on (\d+)\./;
  await eventually(() => LISTENING.test(output) || child.exitCode !== null, 300_000);
  const port = LISTENING.exec(output)?.[1];
  if (!port) throw new Error(`The Spring app did not start:\n${output}`);
  return async (route: string, query: Record<string, string> = {}): Promise<any> => {
    const response = await fetch(`http://127.0.0.1:${port}/test/${route}?${new URLSearchParams(query).toString()}`);
    if (!response.ok) throw new Error(`Spring answered ${route} with ${response.status}:\n${output.slice(-20_000)}`);
    return response.json();
  };
}
