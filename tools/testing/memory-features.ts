import { Subject } from 'rxjs';
import * as v from 'valibot';
import { quote } from '../../lib/common/log.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { type McpTransport, type PatternTransport, TooManyMatchesError } from '../../lib/transport/transport.js';
import type { DocumentKey } from '../../lib/transport/protocol/document.js';
import { FUZZY_WATCH, parsePatternId, type PatternKind } from '../../lib/transport/protocol/fuzzy-watch.js';
import { type McpRelease, mcpReplySchema, toWireRelease } from '../../lib/transport/protocol/mcp.js';
import { checkParams } from '../memory/checks.js';
import { MCP_GROUPS, McpServers, serverSchema, toolsSchema } from '../memory/mcp-servers.js';
import { isFull } from '../memory/pattern-index.js';
import type { MemorySession } from './memory-session.js';

export function createPatternTransport(session: MemorySession, kind: PatternKind): PatternTransport {
  const index = session.nacos.patterns[kind];
  const changed$ = new Subject<string>();
  return {
    connection: session,
    changed$,
    async sync(id) {
      const [pattern, name] = [index.open(id), quote(parsePatternId(id).name)];
      if (!pattern) throw new NacosError('LIMIT_EXCEEDED', `Nacos has no room for the pattern ${name}.`);
      session.hold(`pattern ${kind} ${id}`, () => index.join(pattern, { onPresence: () => changed$.next(id) }));
      if (isFull(pattern)) {
        const setting = `nacos.${kind}.fuzzy.watch.max.pattern.match.${kind === 'config' ? kind : 'service'}.count`;
        throw new TooManyMatchesError(`The pattern ${name} matches as many names as ${setting} allows by default.`);
      }
      return Array.from(pattern.keys, (key) => FUZZY_WATCH[kind].parseKey(key).name);
    },
    unwatch: async (id) => session.release(`pattern ${kind} ${id}`),
  };
}

function openServers({ nacos, namingNamespace }: MemorySession, mcpName: string): McpServers {
  checkParams({ namespace: namingNamespace, mcpName }, nacos.rules);
  return new McpServers(nacos.documents, namingNamespace);
}

export function releaseMcpServer(session: MemorySession, release: McpRelease, replaces = false): Promise<void> {
  const { name, version, service } = release;
  const namespaceId = session.namingNamespace;
  const { serverSpecification, toolSpecification } = toWireRelease(release, namespaceId);
  const [server, tools] = [v.parse(serverSchema, serverSpecification), v.parse(toolsSchema, toolSpecification)];
  const serviceRef = service && { namespaceId, groupName: service.group, serviceName: service.name };
  return session.request(async () => {
    await openServers(session, name).release({ name, version, server, tools, serviceRef, replaces });
  });
}

export function createMcpTransport(session: MemorySession): McpTransport {
  const { observers } = session.nacos.documents;
  const changed$ = new Subject<void>();
  const observer = ({ group }: DocumentKey): void => {
    if (Object.values(MCP_GROUPS).includes(group)) changed$.next();
  };
  observers.add(observer);
  session.hold('MCP servers', () => () => observers.delete(observer));
  return {
    connection: session,
    changed$,
    query: (name, version) =>
      session.request(() => {
        const servers = openServers(session, name);
        const mcpServerDetailInfo = servers.has(name, version) ? servers.detail(name, version) : undefined;
        return v.parse(mcpReplySchema, { mcpServerDetailInfo }).mcpServerDetailInfo ?? undefined;
      }),
    release: (release) => releaseMcpServer(session, release),
  };
}
