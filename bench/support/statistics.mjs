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

/** Our figure over the lowest of the peers', or `NaN` with no peer. */
export function overBestPeer(figures, peers, column) {
  const theirs = peers.filter((peer) => peer in figures).map((peer) => figures[peer][column]);
  return theirs.length > 0 ? figures[OURS][column] / Math.min(...theirs) : NaN;
}
