export const compareNames = new Intl.Collator('en', { numeric: true }).compare;

export function matches(search: string, ...texts: string[]): boolean {
  const wanted = search.trim().toLowerCase();
  return texts.some((text) => text.toLowerCase().includes(wanted));
}

/** For a label that is a part of another: `Healthy` must not find `Unhealthy`. */
export function matchesStart(search: string, ...labels: string[]): boolean {
  return labels.some((label) => label.toLowerCase().startsWith(search.trim().toLowerCase()));
}

export function addressOf({ ip, port }: { ip: string; port?: number }): string {
  if (port === undefined) return ip;
  return ip.includes(':') ? `[${ip}]:${port}` : `${ip}:${port}`;
}

/** The editor has only line feeds. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}
