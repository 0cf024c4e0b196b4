const NAMES = { official: 'nacos', rust: 'nacos-sdk-rust-binding-node' };

const format = (number) => number.toLocaleString('en', { maximumSignificantDigits: 3 });
const print = (label, ...cells) =>
  console.log(`  ${label.padEnd(48)}${cells.map((cell) => cell.padStart(14)).join('')}`);

export class Report {
  #verdicts = [];

  /** `figures` has a list of numbers, one a column, for each client or case. */
  table(title, columns, figures) {
    console.log(`\n${title}`);
    print('', ...columns);
    for (const [name, numbers] of Object.entries(figures)) print(NAMES[name] ?? name, ...numbers.map(format));
  }

  /** With no peer to compare with, the ratio is `NaN`. */
  judge(what, ratio, { atMost = Infinity, atLeast = -Infinity }) {
    const verdict = Number.isNaN(ratio) ? 'skipped' : ratio <= atMost && ratio >= atLeast ? 'pass' : 'SHORT';
    const target = atMost === Infinity ? `at least ${atLeast}` : `at most ${atMost}`;
    this.#verdicts.push(verdict);
    console.log(`  ${verdict.padEnd(8)}${what}: ${verdict === 'skipped' ? 'no peer' : format(ratio)} (${target})`);
  }

  finish() {
    const count = (verdict) => this.#verdicts.filter((each) => each === verdict).length;
    console.log(`\n${count('pass')} pass, ${count('SHORT')} short, ${count('skipped')} skipped.`);
  }
}
