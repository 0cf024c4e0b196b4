import { expect, jest } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { DocumentAdmin } from '../../../../lib/admin/document-admin.js';
import { NacosAdmin } from '../../../../lib/index.js';
import { startApp, startNacos } from '../../../support/app.js';
import { tempDir } from '../../../support/cleanup.js';
import { nacosNest } from '../support.js';

export const ORDERS = 'db:\n  url: secret-one\n  pool: 5\n';

export async function setUp(documents: Record<string, string> = { 'orders.yaml': ORDERS }, options = {}) {
  const nacos = await startNacos(options);
  for (const [dataId, content] of Object.entries(documents)) await nacos.publish(dataId, content);
  const dir = join(tempDir(), 'config');
  const env = { NACOS_SERVER_ADDR: nacos.serverAddr };
  const run = (verb: string, flags = '', more = {}) =>
    nacosNest(`config ${verb} ${dir} ${flags}`, { env: { ...env, ...more } });
  const save = (path: string, content: string | Buffer) => {
    fs.mkdirSync(dirname(join(dir, path)), { recursive: true });
    fs.writeFileSync(join(dir, path), content);
  };
  const local = (path: string) => fs.readFileSync(join(dir, path), 'utf8');
  const served = async (dataId: string) =>
    (await nacosNest(`config get ${dataId} --json`, { env })).jsonLines()[0].content;
  return { nacos, dir, env, run, save, local, served };
}

export async function pulled(documents?: Record<string, string>) {
  const tools = await setUp(documents);
  expect((await tools.run('pull')).code).toBe(0);
  return tools;
}

export async function adminOf({ serverAddr }: { serverAddr: string }) {
  return (await startApp({ serverAddr })).app.get(NacosAdmin);
}

/** A clone whose folder `config` is pulled and pushed. With no `origin` it is a new repository. */
export function createClone(env: Record<string, string>, origin?: string, cloneFlags: string[] = []) {
  const root = tempDir();
  const settings = ['-c', 'user.name=test', '-c', 'user.email=test@localhost'];
  const gitEnv = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };
  const git = (...args: string[]) =>
    execFileSync('git', [...settings, ...args], { cwd: root, env: gitEnv, encoding: 'utf8', stdio: 'pipe' }).trim();
  if (origin) git('clone', '-q', ...cloneFlags, `file://${origin}`, '.');
  else git('init', '-q', '-b', 'main');
  const dir = join(root, 'config');
  return {
    root,
    dir,
    git,
    run: (verb: string, flags = '') => nacosNest(`config ${verb} ${dir} ${flags}`, { env }),
    read: (path: string) => fs.readFileSync(join(dir, path), 'utf8'),
    remove: (path: string) => fs.rmSync(join(dir, path), { recursive: true }),
    save(path: string, content: string) {
      fs.mkdirSync(dirname(join(dir, path)), { recursive: true });
      fs.writeFileSync(join(dir, path), content);
    },
    commit() {
      git('add', '-A');
      git('commit', '-q', '--allow-empty', '-m', 'Change the config');
    },
  };
}

/** A push that is killed once it has written that many of the user's documents. */
export async function cutPush(dir: string, env: Record<string, string>, writes: number, flags = '') {
  const replace = Reflect.get(DocumentAdmin.prototype, 'replace');
  const spy = jest.spyOn(DocumentAdmin.prototype, 'replace').mockImplementation(function (
    this: DocumentAdmin,
    ...args
  ) {
    const isCut = args[0].group === 'DEFAULT_GROUP' && writes-- <= 0;
    return isCut ? Promise.reject(new Error('The process was killed.')) : replace.apply(this, args);
  });
  return nacosNest(`config push ${dir} ${flags}`, { env }).finally(() => spy.mockRestore());
}
