import { NacosError } from '../../lib/common/nacos.error.js';

const MAX_PROBLEMS_SHOWN = 20;

/** All that a check of the user's files has found. The terminal shows each problem on a line of its own. */
export class ProblemsError extends NacosError {
  readonly lines: readonly string[];

  constructor(problems: readonly string[], conclusion: string) {
    const hidden = problems.length - MAX_PROBLEMS_SHOWN;
    const lines = [
      ...problems.toSorted().slice(0, MAX_PROBLEMS_SHOWN),
      hidden > 0 ? `There are ${hidden} more. ${conclusion}` : conclusion,
    ];
    super('INVALID_ARGUMENT', lines.join(' '));
    this.lines = lines;
  }
}
