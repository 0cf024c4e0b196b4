import { hasCode, NacosError } from '../../../lib/common/nacos.error.js';
import { table } from '../terminal.js';
import { confirm } from '../write-guard.js';
import type { Comparison } from './comparison.js';
import type { SyncRun } from './sync-run.js';
import { forEachDocument } from './sync-scope.js';

export type SyncAction =
  | 'create'
  | 'update'
  | 'delete'
  /** Both sides agree. */
  | 'none'
  /** Only the target has it, and it is not pruned. */
  | 'extra'
  /** A pull leaves a change of the folder that waits for a push. */
  | 'keep'
  /** To go on would lose a change of the target. */
  | 'conflict';

export interface Decision {
  readonly action: SyncAction;
  /** Why nothing is written, or what `--force` overrules. */
  readonly reason?: string;
}

export interface Step extends Comparison, Decision {
  /** Set for a write that was tried. It is `unknown` if the server may have made it without confirming. */
  outcome?: 'done' | 'failed' | 'unknown';
}

const DONE = { create: 'created', update: 'updated', delete: 'deleted' } as const;

export function isWrite({ action }: Decision): boolean {
  return action === 'create' || action === 'update' || action === 'delete';
}

export function refuseConflicts(steps: readonly Step[], target: string, cure: string): void {
  const count = steps.filter(({ action }) => action === 'conflict').length;
  if (count === 0) return;
  const documents = count === 1 ? '1 document has a version' : `${count} documents have versions`;
  throw new NacosError('CAS_CONFLICT', `Nothing was changed: ${documents} ${target} that would be lost. ${cure}`);
}

/** On a terminal, it lists what `--prune` and `--force` are about to destroy, and asks. */
export async function confirmLosses({ terminal }: SyncRun, steps: readonly Step[], target: string): Promise<void> {
  const losses = steps.filter((step) => isWrite(step) && (step.action === 'delete' || step.reason !== undefined));
  if (losses.length === 0 || !terminal.io.stdin.isTTY) return;
  for (const line of table(losses.map(({ action, id, reason = '' }) => [action, id, reason]))) terminal.note(line);
  await confirm(terminal, `Make ${losses.length === 1 ? 'this change' : 'these changes'} ${target}?`);
}

/** Sets the `outcome` of each write, also when it fails midway. */
export async function applySteps(
  { terminal }: SyncRun,
  task: string,
  steps: readonly Step[],
  write: (step: Step) => Promise<void>,
): Promise<void> {
  const tryWrite = async (step: Step): Promise<void> => {
    try {
      await write(step);
      step.outcome = 'done';
    } catch (error) {
      step.outcome = hasCode(error, 'UNAVAILABLE', 'CLOSED', 'SERVER_ERROR') ? 'unknown' : 'failed';
      throw error;
    }
  };
  const createsAndUpdates = steps.filter(({ action }) => action === 'create' || action === 'update');
  const deletions = steps.filter(({ action }) => action === 'delete');
  // Deletions come last, so that after a failure a renamed document exists under at least one of its names.
  await forEachDocument(task, createsAndUpdates, terminal, tryWrite);
  await forEachDocument('Deleting', deletions, terminal, tryWrite);
}

function describeStatus({ action, outcome }: Step, isDryRun: boolean): string {
  if (action === 'keep' || action === 'extra') return 'kept';
  if (action === 'conflict' || action === 'none') return action;
  if (outcome) return outcome === 'done' ? DONE[action] : outcome;
  return isDryRun ? `would ${action}` : 'not tried';
}

/** `details` has more lines, and more fields for the JSON, by document id. */
export function printSteps(
  { terminal, flags, scope }: SyncRun,
  server: string | undefined,
  steps: readonly Step[],
  details?: ReadonlyMap<string, { readonly lines: string[]; readonly differences: object[] }>,
): void {
  const dryRun = flags.dryRun === true;
  const shown = steps.filter(({ action }) => action !== 'none');
  const unchanged = steps.length - shown.length;
  const counts = new Map<string, number>();
  const rows = shown.map((step) => {
    const status = describeStatus(step, dryRun);
    counts.set(status, (counts.get(status) ?? 0) + 1);
    return [status, step.id, step.outcome === 'unknown' ? 'the server did not confirm it' : (step.reason ?? '')];
  });
  const lines = table(rows).flatMap((row, index) => [row, ...(details?.get(shown[index]!.id)?.lines ?? [])]);
  const summary = [...counts, ['unchanged', unchanged]].map(([status, count]) => `${status}: ${count}`).join(', ');
  const documents = shown.map((step) => {
    const outcome = isWrite(step) ? (step.outcome ?? 'not-tried') : undefined;
    return { ...step.key, action: step.action, outcome, differences: details?.get(step.id)?.differences };
  });
  terminal.result({ server, namespaces: scope.namespaces, dryRun, documents, unchanged }, [...lines, summary]);
}
