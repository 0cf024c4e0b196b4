import { cpus, loadavg, totalmem, type } from 'node:os';

const NAMES = { official: 'nacos', rust: 'nacos-sdk-rust-binding-node' };

const format = (number) =>
  Number.isFinite(number) ? number.toLocaleString('en', { maximumSignificantDigits: 3 }) : 'none';
const print = (label, ...cells) =>
  console.log(`  ${label.padEnd(48)}${cells.map((cell) => ` ${cell.padStart(13)}`).join('')}`);
const secondsSince = (ms) => Math.round((performance.now() - ms) / 1000);

/** What one row has found. It prints each result as it comes, and keeps it for the page. */
class Section {
  tables = [];
  verdicts = [];
  notes = [];
  failure;
  #startedAt = performance.now();

  constructor(name, method) {
    Object.assign(this, { name, method });
  }

  /** `figures` has a list of numbers, one a column, for each client or case. */
  table(title, columns, figures) {
    const lines = Object.entries(figures).map(([name, numbers]) => [NAMES[name] ?? name, ...numbers.map(format)]);
    this.tables.push({ title, columns, lines });
    console.log(`\n${title}`);
    for (const line of [['', ...columns], ...lines]) print(...line);
  }

  /** With no peer to compare with, the ratio is `NaN`. */
  judge(what, ratio, { atMost = Infinity, atLeast = -Infinity }) {
    const result = Number.isNaN(ratio) ? 'Skipped' : ratio <= atMost && ratio >= atLeast ? 'Pass' : 'Short';
    const target = atMost === Infinity ? `at least ${atLeast}` : `at most ${atMost}`;
    this.verdicts.push({ what, figure: format(ratio), target, result });
    console.log(`  ${result.padEnd(8)}${what}: ${format(ratio)} (${target})`);
  }

  /** Something that a reader of the figures must know. */
  note(sentence) {
    this.notes.push(sentence);
    console.log(`  ${sentence}`);
  }

  fail(error) {
    this.failure = error;
    console.error(`\nThe row ${this.name} did not finish.`, error);
  }

  end() {
    console.log(`  The row ${this.name} took ${secondsSince(this.#startedAt)} s.`);
  }
}

export class Report {
  #sections = new Map();
  #startedAt = performance.now();

  constructor(rows, server) {
    this.rows = rows;
    this.setting =
      `The server is ${server}. The machine has ${cpus().length} cores (${cpus()[0].model.trim()}) and ` +
      `${Math.round(totalmem() / 2 ** 30)} GiB, with ${type()} and Node ${process.versions.node}. ` +
      `Its load average at the start was ${loadavg()[0].toFixed(1)}.`;
    console.log(this.setting);
  }

  /** In the order of the plan, which may differ from the order of the run. */
  get sections() {
    return this.rows.flatMap((name) => this.#sections.get(name) ?? []);
  }

  get hasFailures() {
    return this.sections.some(({ failure }) => failure);
  }

  get summary() {
    const results = this.sections.flatMap(({ verdicts }) => verdicts.map(({ result }) => result));
    const count = (result) => results.filter((each) => each === result).length;
    const failed = this.sections.filter(({ failure }) => failure).map(({ name }) => name);
    return [
      `Of ${results.length} targets, ${count('Pass')} are met and ${count('Short')} are not.`,
      count('Skipped') > 0 && `${count('Skipped')} had nothing to compare with.`,
      failed.length > 0 && `These rows did not finish: ${failed.join(', ')}.`,
    ]
      .filter(Boolean)
      .join(' ');
  }

  startRow(name, method) {
    this.#sections.set(name, new Section(name, method));
    return this.#sections.get(name);
  }

  finish() {
    console.log(`\n${this.summary} The run took ${secondsSince(this.#startedAt)} s.`);
  }
}
