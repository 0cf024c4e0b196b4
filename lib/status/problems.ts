import { type NacosProblem, PROBLEM_KINDS, type ProblemKind } from '../common/problems.js';
import { describeDocument } from '../protocol/document.js';
import type { StatusParts } from './status-parts.js';

const MAX_OF_A_KIND = 5;

/** All that is not as it should be, causes before their effects. */
export function findProblems(parts: StatusParts): NacosProblem[] {
  const found = new Map(PROBLEM_KINDS.map((kind) => [kind, { shown: [] as NacosProblem[], more: 0 }]));
  for (const problemsOf of [configProblems]) {
    for (const problem of problemsOf(parts)) {
      const ofKind = found.get(problem.kind)!;
      if (ofKind.shown.length < MAX_OF_A_KIND) ofKind.shown.push(problem);
      else ofKind.more++;
    }
  }
  const entered = parts.context.problems.list();
  return [...found].flatMap(([kind, { shown, more }]) => [
    ...entered.filter((each) => each.kind === kind),
    ...shown,
    ...(more > 0 ? [problem(kind, `And ${more} more of this kind.`)] : []),
  ]);
}

function problem(kind: ProblemKind, reason: string, since?: Date): NacosProblem {
  return { kind, reason, ...(since && { since }) };
}

function* configProblems({ documents }: StatusParts): Generator<NacosProblem> {
  for (const document of documents.troubled()) {
    const { rejection, source, failure } = document;
    const name = describeDocument(document);
    if (rejection) {
      const reason = `An edit of ${name} was rejected, and the next start will meet it. ${rejection.reason}`;
      yield problem('rejected-edit', reason, rejection.at);
    }
    if (source === 'override') yield problem('override', `An override file replaces ${name}.`);
    else if (source === 'snapshot') yield problem('stale-config', `The saved copy of ${name} is in use.`);
    else if (failure) yield problem('stale-config', `Cannot read ${name}. ${failure}`);
  }
}
