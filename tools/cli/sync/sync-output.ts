import { table, type Terminal } from '../terminal.js';
import type { Comparison } from './comparison.js';
import { type Difference, diffDocuments } from './document-diff.js';
import { isWrite, type Step } from './folder-sync.js';
import { problemOfDocument } from './push-checks.js';

const DONE = { create: 'created', update: 'updated', delete: 'deleted' } as const;
const SIGNS = { added: '+', removed: '-', changed: '~' } as const;

/** Which side made the difference, as far as that is known. */
function causeOf({ local, remote, changed }: Comparison): string {
  if (!changed) {
    if (local && remote) return 'the folder has never had the version on the server';
    return local ? 'only in the folder' : 'only on the server';
  }
  const inFolder = changed.local && `${local ? 'changed' : 'deleted'} in the folder`;
  const onServer = changed.remote && `${remote ? 'changed' : 'deleted'} on the server`;
  return [inFolder, onServer].filter(Boolean).join(', and ');
}

function statusOf(step: Step, isDryRun: boolean): string {
  const { action, outcome } = step;
  if (action === 'keep' || action === 'extra') return 'kept';
  if (action === 'conflict' || action === 'none') return action;
  if (outcome) return outcome === 'done' ? DONE[action] : outcome;
  return isDryRun ? `would ${action}` : 'not tried';
}

function noteOn(step: Step, direction: 'pull' | 'push'): string {
  if (step.outcome === 'unknown') return 'the server did not confirm it; "config diff" tells';
  if (isWrite(step)) return '';
  if (step.action === 'conflict') return causeOf(step);
  if (step.action === 'extra') return `${causeOf(step)}; --prune deletes it`;
  return `${causeOf(step)}; --force ${direction === 'pull' ? "takes the server's" : "takes the folder's"} side`;
}

export function printSteps(
  terminal: Terminal,
  direction: 'pull' | 'push',
  steps: readonly Step[],
  dryRun: boolean,
): void {
  const shown = steps.filter(({ action }) => action !== 'none');
  const unchanged = steps.length - shown.length;
  const counts = new Map<string, number>();
  const rows = shown.map((step) => {
    const status = statusOf(step, dryRun);
    counts.set(status, (counts.get(status) ?? 0) + 1);
    return [status, step.id, noteOn(step, direction)];
  });
  const summary = [...counts, ['unchanged', unchanged]].map(([status, count]) => `${status}: ${count}`).join(', ');
  const documents = shown.map((step) => {
    const outcome = isWrite(step) ? (step.outcome ?? 'not-tried') : undefined;
    return { ...step.key, action: step.action, outcome };
  });
  terminal.result({ dryRun, documents, unchanged }, [...table(rows), summary]);
}

function changeOf(before: unknown, after: unknown): keyof typeof SIGNS {
  if (before === undefined) return 'added';
  return after === undefined ? 'removed' : 'changed';
}

/** A type is never secret, and a data key always is. */
function mayShow({ kind, name }: Difference, showsValues: boolean): boolean {
  if (kind === 'attribute' && name === 'type') return true;
  if (kind === 'attribute' && name === 'dataKey') return false;
  return showsValues;
}

function lineOf({ kind, name, before, after }: Difference, showsValues: boolean): string {
  const values = [before, after]
    .filter((value) => value !== undefined)
    .map((value) => (showsValues ? JSON.stringify(value) : '***'));
  const label = { key: name, line: `line ${name}`, attribute: `(${name})` }[kind];
  return `    ${SIGNS[changeOf(before, after)]} ${label}: ${values.join(' -> ')}`;
}

/** From the server's version to the folder's, as a push would change it. */
export async function printDifferences(
  terminal: Terminal,
  comparisons: readonly Comparison[],
  unchanged: number,
  showsValues: boolean,
): Promise<void> {
  const lines: string[] = [];
  const documents: object[] = [];
  for (const comparison of comparisons) {
    const { id, key, remote, wanted, changed } = comparison;
    const change = changeOf(remote, wanted);
    const problem = await problemOfDocument(comparison, true);
    if (problem) terminal.log.warn(problem);
    lines.push(`${SIGNS[change]} ${id}  (${causeOf(comparison)})`);
    const differences = (await diffDocuments(remote, wanted)).map((difference) => {
      const { kind, name, before, after } = difference;
      const isShown = mayShow(difference, showsValues);
      lines.push(lineOf(difference, isShown));
      return { kind, name, change: changeOf(before, after), ...(isShown && { before, after }) };
    });
    documents.push({ ...key, change, changedInFolder: changed?.local, changedOnServer: changed?.remote, differences });
    terminal.progress('Comparing', documents.length, comparisons.length);
  }
  lines.push(`different: ${documents.length}, unchanged: ${unchanged}`);
  terminal.result({ documents, unchanged }, lines);
}
