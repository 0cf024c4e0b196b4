export function tally<T>(times: number, draw: () => T) {
  const counts = new Map<T, number>();
  for (let index = 0; index < times; index++) {
    const drawn = draw();
    counts.set(drawn, (counts.get(drawn) ?? 0) + 1);
  }
  return counts;
}
