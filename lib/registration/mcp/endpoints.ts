import { takesCalls } from '../../discovery/instance-rules.js';
import { authorityOf, type Instance, isSecure } from '../../transport/protocol/instance.js';
import type { McpDefinition } from '../../transport/protocol/mcp.js';

/** What Nacos writes on an endpoint that the Java client registers. */
const JAVA_VERSION_KEY = '_mcp_server_version';
export const PROTOCOLS_WITH_URL = ['mcp-streamable', 'mcp-sse'] as const;

/** In a rolling deploy one service runs two versions. Each instance lists those that it serves under this metadata key. */
export function buildVersionsKey(name: string): string {
  return `mcp.${name}`;
}

function versionsOn({ metadata }: Instance, name: string): string[] | undefined {
  return (metadata[buildVersionsKey(name)] ?? metadata[JAVA_VERSION_KEY])?.split(',');
}

/** The instances that serve a version. Where none of a service names its versions, all serve every version. */
export function instancesServing(name: string, version: string, instances: readonly Instance[]): Instance[] {
  const areLabelled = instances.some((instance) => versionsOn(instance, name));
  return instances.filter((one) => takesCalls(one) && (!areLabelled || versionsOn(one, name)?.includes(version)));
}

export function buildUrl({ path, secure }: McpDefinition, instance: Instance): string {
  // Without its slash, a path that an operator typed would become part of the host.
  return `${secure || isSecure(instance) ? 'https' : 'http'}://${authorityOf(instance)}${path.replace(/^\/?/, '/')}`;
}
