import { resolve } from 'node:path';
import type { Command } from 'commander';
import { isLoopback } from '../../lib/common/loopback.js';
import { hasCode, NacosError } from '../../lib/common/nacos.error.js';
import type { EmbeddedAuthOptions } from '../embedded/index.js';
import { type Environment, mergeEnvironment } from '../../lib/client/options/environment.js';
import { DEFAULT_PORT } from '../../lib/transport/server-list/server.js';
import { withFlagNames, wholeNumber } from './flags.js';
import type { Terminal } from './terminal.js';

interface ServeFlags {
  readonly port: number;
  readonly host: string;
  readonly contextPath?: string;
  readonly auth?: boolean;
  readonly v1Api: boolean;
}

export function addServeCommand(program: Command, terminal: Terminal): void {
  program
    .command('serve')
    .description('run a one-node Nacos for development')
    .argument('[dir]', 'a folder of config files to serve and to store in; default: memory')
    .option('--port <port>', 'the HTTP port; gRPC is 1000 above it; 0 finds a free pair', wholeNumber, DEFAULT_PORT)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--context-path <path>', 'default /nacos')
    .option('--auth', 'ask for a login: NACOS_USERNAME and NACOS_PASSWORD')
    .option('--no-v1-api', 'leave only the v3 HTTP API, as on Nacos 3.2 and later')
    .action((dir: string | undefined, flags: ServeFlags) => serve(dir, flags, terminal));
}

async function serve(dir: string | undefined, flags: ServeFlags, terminal: Terminal): Promise<void> {
  const { port, host, contextPath, v1Api } = flags;
  if (dir?.trim() === '') throw new NacosError('INVALID_ARGUMENT', 'The folder must not be blank.');
  const auth = flags.auth ? accountIn(terminal.io.env) : undefined;
  const { EmbeddedNacos } = await import('../embedded/index.js');
  const { GRPC_PORT_OFFSET } = await import('../../lib/transport/protocol/payload.codec.js');
  const onWarning = (message: string): void => terminal.log.warn(message);
  const nacos = await EmbeddedNacos.start({ port, host, dir, contextPath, v1Api, auth, onWarning }).catch(
    (error: unknown) => {
      throw hasCode(error, 'INVALID_OPTIONS') ? new NacosError(error.code, withFlagNames(error.message)) : error;
    },
  );
  try {
    if (!auth && !isLoopback(host)) {
      terminal.log.warn(`Anyone who can reach ${host} may read and change everything. Add --auth.`);
    }
    const { serverAddr, consoleUrl } = nacos;
    const grpcPort = nacos.port + GRPC_PORT_OFFSET;
    const folder = dir && resolve(dir);
    terminal.result(
      { serverAddr, port: nacos.port, grpcPort, consoleUrl, dir: folder ?? null, auth: auth !== undefined },
      [
        `Nacos for development is at ${serverAddr}, with gRPC on ${grpcPort}. Ctrl+C stops it.`,
        `Its console is at ${consoleUrl}`,
        folder
          ? `Config is in ${folder}. Saving a file publishes it.`
          : 'Config is in memory. Give a folder to keep it.',
      ],
    );
    await terminal.stopped();
  } finally {
    await nacos.close();
  }
}

function accountIn(env: Environment): EmbeddedAuthOptions {
  const { username, password } = mergeEnvironment({}, env, false).options;
  if (typeof username === 'string' && typeof password === 'string') return { username, password };
  throw new NacosError('INVALID_OPTIONS', 'The flag --auth needs NACOS_USERNAME and NACOS_PASSWORD.');
}
