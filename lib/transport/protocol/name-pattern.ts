/** Whether the name matches a pattern in which `*` stands for any text. No regular expression, which could backtrack. */
export function matchesPattern(name: string, pattern: string): boolean {
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of rest) {
    const index = name.indexOf(part, position);
    if (index < 0) return false;
    position = index + part.length;
  }
  return name.length - last.length >= position && name.endsWith(last);
}
