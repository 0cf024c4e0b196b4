import { realpath } from 'node:fs/promises';
import { quote } from '../../../lib/common/log.js';
import { NacosError } from '../../../lib/common/nacos.error.js';
import { sortedBy } from '../../../lib/common/sorted-by.js';
import { documentId } from '../../../lib/transport/protocol/document.js';
import { unlessMissing } from '../../embedded/folder/scan.js';
import { isStorableName } from '../../memory/checks.js';
import { ProblemsError } from '../problems.error.js';
import type { Terminal } from '../terminal.js';
import { confirm, type WriteFlags } from '../write-guard.js';
import { ConfigFolder } from './config-folder.js';
import { classifyChange, describeDifferences, SIGNS } from './diff.js';
import { findProblem } from './push-checks.js';
import { parseFilter, requireMatches } from './sync-run.js';
import { type DocumentFilter, forEachDocument } from './sync-scope.js';
import { layOver, takeFingerprint } from './synced-document.js';

export interface PromoteFlags extends DocumentFilter, WriteFlags {
  readonly from: string;
  readonly to: string;
  readonly toDir?: string;
  readonly values?: boolean;
}

/** Copies one namespace's files to another's, with their attributes and data keys. A push then publishes them. */
export async function promote(dir: string, flags: PromoteFlags, terminal: Terminal): Promise<void> {
  const { from, to, toDir = dir, dryRun = false } = flags;
  if (!isStorableName(to)) throw new NacosError('INVALID_ARGUMENT', `${quote(to)} is not the id of a namespace.`);
  const filter = parseFilter(flags);
  const [source, target] = [await ConfigFolder.open(dir), await ConfigFolder.open(toDir, { mayBeMissing: true })];
  if (from === to && (await realpath(dir)) === (await unlessMissing(realpath(toDir)))) {
    throw new NacosError('INVALID_ARGUMENT', 'Give another namespace in --to, or another folder in --to-dir.');
  }
  const sources = [...(await source.read({ ...filter, namespaces: [from] }, terminal)).values()];
  requireMatches(filter, sources);
  if (sources.length === 0) {
    throw new NacosError(
      'DOCUMENT_NOT_FOUND',
      `The folder ${quote(dir)} has no document of the namespace ${quote(from)}.`,
    );
  }
  const targets = await target.read({ ...filter, namespaces: [to] }, terminal);

  const all = sortedBy(sources, documentId).map((one) => {
    const key = { dataId: one.dataId, group: one.group, namespace: to };
    const [id, local] = [documentId(key), { ...one, ...key }];
    const previous = targets.get(id);
    const remote = previous && layOver(previous);
    // The type says how to read the text, so it goes with the text even where no file states it.
    return { id, key, local, previous, remote, wanted: layOver(local, remote, ['type']) };
  });
  const changes = all.filter(({ remote, wanted }) => !remote || takeFingerprint(remote) !== takeFingerprint(wanted));
  const problems = (await Promise.all(changes.map((one) => findProblem(one, false)))).flatMap((one) => one ?? []);
  if (problems.length > 0) throw new ProblemsError(problems, 'Nothing was changed.');

  const details = await describeDifferences(terminal, changes, flags.values === true);
  const documents = changes.map(({ id, key, remote, wanted }) => {
    return { ...key, change: classifyChange(remote, wanted), differences: details.get(id)!.differences };
  });
  const lines = changes.flatMap(({ id }, index) => [
    `${SIGNS[documents[index]!.change]} ${id}`,
    ...details.get(id)!.lines,
  ]);
  const unchanged = all.length - changes.length;
  terminal.result({ dryRun, documents, unchanged }, [
    ...lines,
    `different: ${changes.length}, unchanged: ${unchanged}`,
  ]);
  if (dryRun || changes.length === 0) return;
  if (changes.some(({ previous }) => previous)) await confirm(terminal, `Replace these files in ${toDir}?`);
  await forEachDocument('Writing files', changes, terminal, ({ wanted, previous, remote }) =>
    target.write(wanted, previous, { statesType: !!remote && remote.type !== wanted.type }),
  );
  terminal.hint(`The files are written. To publish them, push the folder with --namespace ${to}.`);
}
