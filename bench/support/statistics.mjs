export const OURS = 'nacos-nest';

export function percentile(numbers, percent) {
  return numbers.toSorted((a, b) => a - b)[Math.ceil((numbers.length * percent) / 100) - 1];
}

export const median = (numbers) => percentile(numbers, 50);

/** Takes `sample(name)`, a list of numbers, of each name in turn, with another first in each round. Gives all samples. */
export async function interleave(names, rounds, sample) {
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(round + turn) % names.length];
      samples[name].push(await sample(name));
    }
  }
  return samples;
}

export function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));
}

/** For each name, the median of each column of its samples. */
export function medians(samples) {
  return mapValues(samples, (rows) => rows[0].map((_, column) => median(rows.map((row) => row[column]))));
}

/** Of those that were measured, or `NaN` if none was. */
export function lowest(figures) {
  const measured = figures.filter(Number.isFinite);
  return measured.length > 0 ? Math.min(...measured) : NaN;
}

/** Our figure over the lowest of the peers', or `NaN` with no peer. */
export function overBestPeer(figures, peers, column) {
  return figures[OURS][column] / lowest(peers.map((peer) => figures[peer]?.[column]));
}
