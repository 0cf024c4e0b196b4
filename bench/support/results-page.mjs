import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';

const PAGE = join(import.meta.dirname, '../RESULTS.md');

const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

function tableOf(header, alignments, lines) {
  const cellsOf = (line) => line.map((cell) => cell.replaceAll('|', '\\|')).join(' | ');
  return [header, alignments, ...lines].map((line) => `| ${cellsOf(line)} |`).join('\n');
}

function blocksOf({ name, method, tables, notes, verdicts, failure }) {
  const figures = tables.flatMap(({ title, columns, lines }) => [
    `${capitalized(title.replace(`${name}: `, ''))}:`,
    tableOf(['', ...columns], ['---', ...columns.map(() => '--:')], lines),
  ]);
  const results = verdicts.map(({ what, figure, target, result }) => [what, figure, target, result]);
  return [
    `## \`${name}\``,
    method,
    ...figures,
    ...notes,
    results.length > 0 && tableOf(['Measure', 'Figure', 'Target', 'Result'], ['---', '--:', '---', '---'], results),
    failure && 'This row did not finish.',
  ];
}

/** Replaces all results on the page, so that its figures always come from one run. */
export async function writeResults(report) {
  const blocks = ['# Results', `${report.setting} ${report.summary}`, ...report.sections.flatMap(blocksOf)];
  const page = `${blocks.filter(Boolean).join('\n\n')}\n`;
  writeFileSync(PAGE, await format(page, { ...(await resolveConfig(PAGE)), parser: 'markdown' }));
  console.log('The results are in bench/RESULTS.md.');
}
