// SYNC_MODEL_STEPS and SYNC_MODEL_SEED choose the run. SYNC_MODEL_SERVER, with SYNC_MODEL_USERNAME and SYNC_MODEL_PASSWORD,
// chooses a server in place of the embedded one. The run creates a namespace of its own there.
import { expect, test } from '@jest/globals';
import { hash, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { NacosAdmin } from '../../../../lib/index.js';
import { startApp, startNacos } from '../../../support/app.js';
import { tempDir } from '../../../support/cleanup.js';
import { createClone, cutPush } from './support.js';

const { SYNC_MODEL_SERVER, SYNC_MODEL_USERNAME: username, SYNC_MODEL_PASSWORD: password } = process.env;
const STEPS = Number(process.env.SYNC_MODEL_STEPS ?? 60);
const SEED = process.env.SYNC_MODEL_SEED ?? '1';
const OURS = ['app0', 'app1', 'app2', 'app3'];
const THEIRS = ['other0', 'other1'];

type Clone = ReturnType<typeof createClone>;

test(
  `${STEPS} random steps of two clones, CI, another repository and the console lose no text unseen`,
  async () => {
    let draws = 0;
    const random = (below: number) => hash('md5', `${SEED} ${draws++}`, 'buffer').readUInt32BE() % below;
    const pick = <T>(items: readonly T[]) => items[random(items.length)]!;
    let texts = 0;
    const newText = () => `text-${++texts}-\n`;

    const serverAddr = SYNC_MODEL_SERVER ?? (await startNacos()).serverAddr;
    const namespace = `model-${randomUUID()}`;
    const login = username && password ? { NACOS_USERNAME: username, NACOS_PASSWORD: password } : undefined;
    const env = { NACOS_SERVER_ADDR: serverAddr, NACOS_NAMESPACE: namespace, ...login };
    const { app, transport } = await startApp({ serverAddr, namespace, username, password, requestTimeoutMs: 30_000 });
    const admin = app.get(NacosAdmin);
    await admin.createNamespace(namespace);
    const PATIENT = '--timeout 30000';

    // The model: each document's text, a number for each of its versions, and the texts that pushes have stood for since.
    const server = new Map<string, { text?: string; version: number; pushed: Set<string> }>();
    for (const name of [...OURS, ...THEIRS]) server.set(name, { version: 0, pushed: new Set() });
    const unpublished = new Set<string>();
    const observe = async (name: string) => {
      const [state, text] = [server.get(name)!, (await admin.getDocument(name))?.content];
      if (text !== state.text) Object.assign(state, { text, version: state.version + 1 });
      if (text) unpublished.delete(text);
      return text;
    };
    const editInConsole = async (dataId: string) => {
      await transport.config.publish(
        { dataId, group: 'DEFAULT_GROUP', namespace },
        { content: newText(), type: 'text' },
      );
      await observe(dataId);
    };

    const pathOf = (name: string) => `namespace=${namespace}/${name}`;
    const read = (clone: Clone, name: string) =>
      fs.existsSync(join(clone.dir, pathOf(name))) ? clone.read(pathOf(name)) : undefined;
    // What an author has seen travels through Git as their commits do, in files that the command does not know.
    const markOf = (name: string) => `saw-${name}-${server.get(name)!.version}`;
    const markSeen = (clone: Clone, names: string[]) => {
      for (const name of names.filter((each) => read(clone, each) === server.get(each)!.text))
        fs.writeFileSync(join(clone.root, markOf(name)), '');
    };
    const logOf = (clone: Clone, path: string) => clone.git('log', '--full-history', '-m', '-p', '--', path);
    const hasSeen = (clone: Clone, name: string, text: string, mark: string, pushed: Set<string>) =>
      fs.existsSync(join(clone.root, mark)) ||
      (pushed.has(text) && logOf(clone, `config/${pathOf(name)}`).includes(text.trim())) ||
      logOf(clone, mark) !== '';
    const tryGit = (clone: Clone, ...args: string[]) => {
      try {
        clone.git(...args);
        return true;
      } catch {
        return false;
      }
    };

    const counts: Record<string, number> = {};
    const count = (what: string) => (counts[what] = (counts[what] ?? 0) + 1);

    async function push(clone: Clone, { own = OURS, force = false, cutAfter = -1 } = {}) {
      const flags = `--prune ${force ? '--force' : ''} ${PATIENT}`;
      const result = await (cutAfter < 0 ? clone.run('push', flags) : cutPush(clone.dir, env, cutAfter, flags));
      const { code, stderr } = result;
      expect(`${code} ${stderr}`).toMatch(cutAfter < 0 ? /^[06] / : /^[06] |^1 .*killed/s);
      count(`push exit ${code}`);
      for (const [name, state] of server) {
        const [before, mark, local] = [state.text, markOf(name), read(clone, name)];
        const after = await observe(name);
        if (code === 6 || !own.includes(name)) expect([name, after]).toEqual([name, before]);
        if (code === 0 && local !== undefined) expect([name, after]).toEqual([name, local]);
        if (after !== before) {
          expect(after).toBe(local);
          if (before !== undefined && !force) {
            expect([name, before, hasSeen(clone, name, before, mark, state.pushed)]).toEqual([name, before, true]);
            count('replaced');
          }
          state.pushed.clear();
        }
        if (code !== 6 && local !== undefined) state.pushed.add(local);
      }
      const dirty = clone.git('status', '--porcelain', '--', `config/namespace=${namespace}`);
      if (code !== 6)
        markSeen(
          clone,
          own.filter((name) => dirty.includes(name)),
        );
      return code;
    }

    async function pull(clone: Clone, flags = '') {
      const uncommitted = clone.git('status', '--porcelain', '--', `config/namespace=${namespace}`);
      const before = OURS.map((name) => read(clone, name));
      const { code, stderr } = await clone.run('pull', `${flags} ${PATIENT}`);
      expect(`${code} ${stderr}`).toMatch(/^[06] /);
      count(`pull exit ${code}`);
      for (const [index, name] of OURS.entries()) {
        const text = before[index];
        if (flags.includes('--force') || !uncommitted.includes(name) || text === read(clone, name)) continue;
        // An uncommitted edit that the server never had must survive.
        expect([name, text !== undefined && unpublished.has(text)]).toEqual([name, false]);
      }
      if (code === 0) markSeen(clone, OURS);
      return code;
    }

    function edit(clone: Clone, names = OURS) {
      const text = newText();
      unpublished.add(text);
      clone.save(pathOf(pick(names)), text);
    }

    /** A conflict must be in a document's own file. It is settled for the side that is merged in. */
    function merge(clone: Clone, ...args: string[]) {
      if (!tryGit(clone, ...args)) {
        const conflicts = clone.git('diff', '--name-only', '--diff-filter=U').split('\n');
        for (const path of conflicts) {
          expect(path).toMatch(/^config\/namespace=[^/]+\/app\d$/);
          if (!tryGit(clone, 'checkout', '--theirs', '--', path)) clone.git('rm', '-qf', '--', path);
        }
        count('merge conflict');
      }
      clone.commit();
    }
    const share = (clone: Clone) => {
      clone.commit();
      clone.git('switch', '-q', 'main');
      merge(clone, 'pull', '-q', '--no-rebase', '--no-commit', 'origin', 'main');
      clone.git('push', '-q', 'origin', 'main');
    };

    for (const name of OURS) await editInConsole(name);
    const [first, origin] = [createClone(env), tempDir()];
    await pull(first, '--only app*');
    first.commit();
    first.git('clone', '-q', '--bare', '.', origin);
    const [ci, ...people] = [0, 1, 2].map(() => createClone(env, origin)) as [Clone, Clone, Clone];
    const other = createClone(env);
    edit(other, THEIRS);

    const mergeBranch = (clone: Clone, how: string) => {
      clone.commit();
      clone.git('switch', '-q', 'main');
      if (!clone.git('branch', '--list', 'feature')) return;
      merge(clone, 'merge', '-q', '--no-commit', how, 'feature');
      clone.git('branch', '-q', '-D', 'feature');
    };
    const steps: Record<string, (clone: Clone) => unknown> = {
      edit: (clone) => edit(clone),
      // The first document stays, since a push refuses a folder with none.
      remove: (clone) => fs.rmSync(join(clone.dir, pathOf(pick(OURS.slice(1)))), { force: true }),
      commit: (clone) => clone.commit(),
      pull: (clone) => pull(clone),
      push: (clone) => push(clone),
      'push before the commit': async (clone) => (edit(clone), await push(clone), clone.commit()),
      'push after the commit': (clone) => (edit(clone), clone.commit(), push(clone)),
      'forced push': (clone) => push(clone, { force: true }),
      'cut push': (clone) => (edit(clone), edit(clone), clone.commit(), push(clone, { cutAfter: random(2) })),
      async 'pull, edit and push'(clone) {
        clone.commit();
        if ((await pull(clone)) !== 0) await pull(clone, '--force');
        edit(
          clone,
          OURS.filter((name) => read(clone, name) !== undefined),
        );
        if (random(2)) clone.commit();
        expect(await push(clone)).toBe(0);
      },
      async revert(clone) {
        clone.commit();
        edit(clone);
        clone.commit();
        const code = await push(clone);
        clone.git('revert', '--no-edit', 'HEAD');
        const again = await push(clone);
        if (code === 0) expect(again).toBe(0);
      },
      'switch branches'(clone) {
        clone.commit();
        const target = clone.git('branch', '--show-current') === 'main' ? 'feature' : 'main';
        if (!tryGit(clone, 'switch', '-q', target)) clone.git('switch', '-q', '-c', target);
      },
      merge: (clone) => mergeBranch(clone, '--no-ff'),
      'squash merge': (clone) => mergeBranch(clone, '--squash'),
      share,
      async ci(clone) {
        share(clone);
        ci.git('pull', '-q', '--ff-only');
        await push(ci);
        expect(ci.git('status', '--porcelain')).toBe('');
      },
      async 'other repository'() {
        edit(other, THEIRS);
        other.commit();
        expect(await push(other, { own: THEIRS })).toBe(0);
      },
      'console edit': () => editInConsole(pick(OURS)),
      async rollback() {
        const name = pick(OURS);
        await admin.rollback(name).catch((error) => expect(error.code).toBe('DOCUMENT_NOT_FOUND'));
        await observe(name);
      },
    };

    // Each kind of step comes once in each round, so a short run has them all.
    const trail: string[] = [];
    for (let round: string[] = []; trail.length < STEPS;) {
      if (round.length === 0) round = Object.keys(steps);
      const [name, person] = [round.splice(random(round.length), 1)[0]!, random(people.length)];
      trail.push(`${name} (${person})`);
      try {
        await steps[name]!(people[person]!);
      } catch (error) {
        (error as Error).message += `\nSeed ${SEED}, step ${trail.length}, after: ${trail.slice(-15).join(', ')}`;
        throw error;
      }
    }
    if (process.env.SYNC_MODEL_STEPS) console.log(counts);
    expect(Math.min(counts.replaced!, counts['push exit 0']!, counts['push exit 6']!)).toBeGreaterThan(0);
  },
  60_000 + STEPS * 3000,
);
