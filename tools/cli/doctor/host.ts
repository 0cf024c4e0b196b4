import { mkdtemp, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { ClientParts } from '../../../lib/client/client-parts.js';
import { isLoopback } from '../../../lib/common/loopback.js';
import { messageOf } from '../../../lib/common/nacos.error.js';
import { planLayers } from '../../../lib/config/layers/layer-plan.js';
import { authorityOf } from '../../../lib/transport/protocol/instance.js';
import { ADDRESS_ADVICE, chooseAddress } from '../../../lib/registration/choose-address.js';
import { fail, type Finding, ok, skip, warn } from './finding.js';

export function checkAddress({ settings: { registration }, servers }: ClientParts): Finding {
  const nacosHosts = servers.getServers().map(({ host }) => host);
  const registers = registration.mode === 'auto';
  try {
    const { ip, reason } = chooseAddress(registration, { nacosHosts });
    const place = registration.port === undefined ? ip : authorityOf({ ip, port: registration.port });
    const message = `the app would register ${place}, ${reason}`;
    if (isLoopback(ip) && nacosHosts.some((host) => !isLoopback(host))) {
      return warn(
        'address',
        `${place} is loopback and Nacos is not, so only callers on this host can use it.`,
        ADDRESS_ADVICE,
      );
    }
    return ok('address', registers ? message : `${message}; registration is off here`);
  } catch (error) {
    const cause = messageOf(error).replace(` ${ADDRESS_ADVICE}`, '');
    return registers ? fail('address', cause, ADDRESS_ADVICE) : skip('address', `Registration is off here. ${cause}`);
  }
}

/** Tells an operator what a gray release must name to reach this app, if the app says anything of itself. */
export function describeGrayIdentity({ settings }: ClientParts): Finding[] {
  const { clientIp, tag } = settings.connection.gray ?? {};
  const releases = [clientIp && `a beta for ${clientIp}`, tag && `a variant for the tag ${tag}`].filter(Boolean);
  return releases.length > 0 ? [ok('gray', `the app asks for ${releases.join(', or else ')}`)] : [];
}

/** It reads no saved copy, and leaves nothing behind: not even the folder, if that does not exist yet. */
export async function checkCache(client: ClientParts): Promise<Finding[]> {
  const { root } = client.cache;
  if (root === undefined) return [skip('cache', 'saving is off, so a start with Nacos down will fail')];
  try {
    const nearest = await nearestExisting(root);
    await tryWriting(nearest);
    // A run as another user, such as root, leaves folders that the app cannot write to.
    const below = nearest === root ? await readdir(root, { withFileTypes: true }) : [];
    for (const entry of below)
      if (entry.isDirectory() && entry.name.startsWith('config-')) await tryWriting(join(root, entry.name));
  } catch (error) {
    const why = messageOf(error).replace(/, \w+ '.*$/s, '');
    const cure = 'Set cacheDir (NACOS_CACHE_DIR) to a folder that this user can write to, or to false to do without.';
    return [fail('cache', `Cannot write to ${root} (${why}), so a start with Nacos down will fail.`, cure)];
  }
  return [ok('cache', `${root} can be written to`), ...(await findOperatorFiles(client, root))];
}

async function nearestExisting(path: string): Promise<string> {
  const exists = await stat(path).then(Boolean, () => false);
  return exists || dirname(path) === path ? path : nearestExisting(dirname(path));
}

/** Asking for the permission would miss a full disk. */
async function tryWriting(folder: string): Promise<void> {
  const trial = await mkdtemp(join(folder, '.doctor-'));
  try {
    await writeFile(join(trial, 'trial'), 'trial');
  } finally {
    await rm(trial, { recursive: true, force: true });
  }
}

async function findOperatorFiles({ settings, documents, directory }: ClientParts, root: string): Promise<Finding[]> {
  const { overrides } = documents.context;
  const { failover } = directory;
  await Promise.all([overrides.check(), failover.check()]);
  const findings = planLayers(settings)
    .filter(({ key }) => overrides.get(key))
    .map(({ key }) =>
      warn(
        'cache',
        `An override file replaces ${key.dataId}, so the app ignores the server's.`,
        `Remove it from ${join(root, 'data')} when it is no longer needed.`,
      ),
    );
  if (!failover.isOn) return findings;
  const cure = `Write 0 into the switch file below ${join(root, 'naming')} when it is no longer needed.`;
  return [...findings, warn('cache', "The failover switch is on, so files replace the server's instances.", cure)];
}
