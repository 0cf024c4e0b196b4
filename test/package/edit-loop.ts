import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { startNacos } from '../support/app.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { deadAddress } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';

export const WATCHERS = [
  'npm run start:dev',
  'nest start --watch --no-shell',
  'nest start --watch --builder swc',
  'nest start --watch --builder swc --no-shell',
  'node --watch dist/main.js',
];

const MODULE = "NacosModule.forRoot({ appName: 'orders', naming: { register: true } })";

const sourceOf = (usesModule: boolean) => `
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
${usesModule ? "import { NacosModule } from 'nacos-nest';" : ''}

@Controller()
class OrdersController {
  @Get()
  version() {
    return 'version 0';
  }
}

@Module({ imports: [${usesModule ? MODULE : ''}], controllers: [OrdersController] })
class AppModule {}

async function bootstrap() {
  const app = await NestFactory.create(AppModule);
  app.enableShutdownHooks();
  await app.listen(Number(process.env.PORT), '127.0.0.1');
}
void bootstrap();
`;

/** A project that uses the packages of the app in `appDir`. */
function createProject(appDir: string, usesModule: boolean) {
  const dir = mkdtempSync(join(appDir, 'watched-'));
  const { type } = JSON.parse(readFileSync(join(appDir, 'package.json'), 'utf8'));
  const compilerOptions = { rootDir: 'src', outDir: 'dist', skipLibCheck: true };
  const files = {
    'package.json': { type, scripts: { 'start:dev': 'nest start --watch' } },
    'tsconfig.json': { extends: '../tsconfig.json', compilerOptions, include: ['src'] },
    'nest-cli.json': { sourceRoot: 'src' },
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(dir, name), JSON.stringify(content));
  mkdirSync(join(dir, 'src'));
  writeFileSync(join(dir, 'src/main.ts'), sourceOf(usesModule));
  return dir;
}

/** Runs an app with default options under a watcher, and waits until it has served a request. */
export async function startUnderWatcher(appDir: string, command: string, usesModule = true) {
  const nacos = await startNacos();
  const dir = createProject(appDir, usesModule);
  const address = await deadAddress();
  const env = {
    ...process.env,
    PATH: `${join(appDir, 'node_modules/.bin')}:${process.env.PATH}`,
    PORT: address.split(':')[1],
    NACOS_SERVER_ADDR: nacos.serverAddr,
    NACOS_CACHE_DIR: tempDir(),
    NODE_ENV: undefined,
  };
  const watchesOutput = command.includes('dist/');
  if (watchesOutput) await once(spawn('tsc', { cwd: dir, env, stdio: 'ignore' }), 'close');
  const [program, ...args] = command.split(' ');
  const watcher = spawn(program, args, { cwd: dir, env, detached: true });
  const exited = once(watcher, 'close');
  // The watcher's process group, which has the app too.
  cleanup(() => (process.kill(-watcher.pid!, 'SIGKILL'), exited));
  let output = '';
  for (const stream of [watcher.stdout, watcher.stderr]) stream.on('data', (text) => (output += text));

  let version = 0;
  const served = () =>
    eventually(async () => {
      const answer = await fetch(`http://${address}`).then((response) => response.text(), String);
      if (answer !== `version ${version}`) throw new Error(`It answers "${answer}", and printed:\n${output}`);
      return !usesModule || nacos.instances('orders').length === 1;
    }, 120_000);
  await served();

  /** Saves a change, and gives the time until it is served. */
  const save = async () => {
    // A watcher can miss a save in its first moments.
    await delay(1000);
    const file = join(dir, watchesOutput ? 'dist/main.js' : 'src/main.ts');
    const startedAt = performance.now();
    writeFileSync(file, readFileSync(file, 'utf8').replace(/version \d+/, `version ${++version}`));
    await served();
    return performance.now() - startedAt;
  };
  return { save, output: () => output };
}
