import { parseServiceId } from '../transport/protocol/instance.js';
import type { NamingTransport } from '../transport/transport.js';

const SERVICES_PER_PAGE = 5000;

/** The bare names of all services of a group, from however many pages. */
export async function listServiceNames(transport: NamingTransport, group: string): Promise<Set<string>> {
  const names = new Set<string>();
  for (let pageNo = 1; ; pageNo++) {
    const page = await transport.listServices(group, pageNo, SERVICES_PER_PAGE);
    for (const name of page.names) names.add(parseServiceId(name).name);
    if (page.names.length === 0 || !(pageNo * SERVICES_PER_PAGE < page.count)) return names;
  }
}
