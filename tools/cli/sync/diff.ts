import { EXIT } from '../exit-codes.js';
import type { Terminal } from '../terminal.js';
import { announceTarget } from '../write-guard.js';
import { type Comparison, isInPushLog, isNoted } from './comparison.js';
import { type Difference, diffDocuments } from './document-diff.js';
import { findProblem } from './push-checks.js';
import { compareWithServer, findVariants, openFolderRun, type SyncCommand, type SyncRun } from './sync-run.js';
import type { SyncedDocument } from './synced-document.js';

/** From `remote` to `wanted`. */
export interface Change {
  readonly id: string;
  readonly remote?: SyncedDocument;
  readonly wanted?: SyncedDocument;
}

export const SIGNS = { added: '+', removed: '-', changed: '~' } as const;

/** From the server's version to the folder's, as a push would change it. */
export async function diff(command: SyncCommand): Promise<void> {
  const { client, flags, terminal } = command;
  const run = await openFolderRun(command);
  const { namespaces } = run.scope;
  const server = announceTarget(client, terminal, namespaces);
  const comparisons = await compareWithServer(run);
  const variants = await findVariants(
    run,
    comparisons.filter(({ remote }) => remote),
  );
  const different = comparisons.filter(({ isSame }) => !isSame);
  const details = await describeDifferences(terminal, different, flags.values === true);

  const lines: string[][] = [];
  const documents: object[] = [];
  for (const comparison of different) {
    const { id, key, remote, wanted } = comparison;
    const problem = await findProblem(comparison, true);
    if (problem) terminal.log.warn(problem);
    const change = classifyChange(remote, wanted);
    const { cause, ...sides } = findCause(comparison, run);
    lines.push([`${SIGNS[change]} ${id}  (${cause})`, ...details.get(id)!.lines]);
    documents.push({ ...key, change, ...sides, differences: details.get(id)!.differences });
  }
  const unchanged = comparisons.length - different.length;
  terminal.result({ server, namespaces, documents, unchanged, grayReleases: Object.fromEntries(variants) }, [
    ...lines.flat(),
    `different: ${documents.length}, unchanged: ${unchanged}`,
  ]);
  if (different.length > 0) terminal.exitCode = EXIT.drift;
}

/** Which side made the difference, as far as that is known. */
function findCause(
  comparison: Comparison,
  { notes }: SyncRun,
): { cause: string; changedInFolder?: boolean; changedOnServer?: boolean } {
  const { local, remote, isSeen, wasRemoved } = comparison;
  if (!remote) return { cause: 'only in the folder' };
  if (!local && !wasRemoved) return { cause: 'only on the server' };
  const changedInFolder = isSeen || !local || !(isNoted(comparison, notes) || isInPushLog(comparison));
  const causes = [
    changedInFolder && `${local ? 'changed' : 'deleted'} in the folder`,
    !isSeen && 'changed on the server',
  ];
  return { cause: causes.filter(Boolean).join(', and '), changedInFolder, changedOnServer: !isSeen };
}

export function classifyChange(before: unknown, after: unknown): keyof typeof SIGNS {
  if (before === undefined) return 'added';
  return after === undefined ? 'removed' : 'changed';
}

/** By document id: its differences as lines, and for the JSON. */
export async function describeDifferences(
  terminal: Terminal,
  changes: readonly Change[],
  showsValues: boolean,
): Promise<Map<string, { lines: string[]; differences: object[] }>> {
  const described = new Map<string, { lines: string[]; differences: object[] }>();
  for (const { id, remote, wanted } of changes) {
    const lines: string[] = [];
    const differences = (await diffDocuments(remote, wanted)).map((difference) => {
      const { kind, before, after } = difference;
      const name = difference.mayBeSecret && !showsValues ? '***' : difference.name;
      const isShown = mayShow(difference, showsValues);
      const change = classifyChange(before, after);
      const label = { key: name, line: `line ${name}`, attribute: `(${name})` }[kind];
      lines.push(`    ${SIGNS[change]} ${label}: ${formatValues(difference, isShown)}`);
      return { kind, name, change, ...(isShown && { before, after }) };
    });
    described.set(id, { lines, differences });
    terminal.progress('Comparing', described.size, changes.length);
  }
  return described;
}

/** A data key is always secret. A description may be, since people write anything there. */
function mayShow({ kind, name }: Difference, showsValues: boolean): boolean {
  if (kind !== 'attribute' || name === 'description') return showsValues;
  return name !== 'dataKey';
}

function formatValues({ before, after, kinds }: Difference, isShown: boolean): string {
  const values = [before, after].filter((value) => value !== undefined);
  const text = values.map((value) => (isShown ? JSON.stringify(value) : '***')).join(' -> ');
  return kinds ? `${text}  (${kinds.join(' -> ')})` : text;
}
