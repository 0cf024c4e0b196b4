// The console's page uses this file too, so it imports nothing.

/** Gives a text that has only line feeds the line ends of `original`. A changed line gets the more common kind. */
export function restoreLineEnds(text: string, original: string): string {
  const windowsCount = original.split('\r\n').length - 1;
  if (windowsCount === 0) return text;
  const originalLines = original.split('\n').slice(0, -1);
  const commonEnd = windowsCount * 2 >= originalLines.length ? '\r' : '';
  // The ends of equal lines, the first on top.
  const endsByLine = new Map<string, string[]>();
  for (const whole of originalLines.toReversed()) {
    const line = whole.replace(/\r$/, '');
    const ends = endsByLine.get(line) ?? [];
    ends.push(whole.slice(line.length));
    endsByLine.set(line, ends);
  }
  const lines = text.split('\n');
  const last = lines.pop()!;
  return [...lines.map((line) => line + (endsByLine.get(line)?.pop() ?? commonEnd)), last].join('\n');
}
