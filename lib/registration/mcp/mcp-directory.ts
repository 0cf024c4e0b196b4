import { isDeepStrictEqual } from 'node:util';
import type { Observable, Subscription } from 'rxjs';
import { quote } from '../../common/log.js';
import { closedError, isOutage, NacosError } from '../../common/nacos.error.js';
import { SharedWatches } from '../../common/shared-watches.js';
import { type Instance, serviceId } from '../../transport/protocol/instance.js';
import type { McpDefinition } from '../../transport/protocol/mcp.js';
import type { RecordPath } from '../../common/storage/cache-folder.js';
import type { McpTransport } from '../../transport/transport.js';
import { hasUrls, instancesServing, urlOf } from './endpoints.js';
import { checkLookup, type McpLookup } from './mcp.options.js';
import type { McpParts } from './mcp.registry.js';
import type { McpLookupOptions, McpServerInfo, ResolvedMcpServer } from './mcp.types.js';

interface Found {
  readonly definition: McpDefinition;
  /** The id of its service, if it has URLs. */
  readonly service?: string;
  /** All instances of that service, whatever they serve. */
  readonly listed: readonly Instance[];
  readonly serving: readonly Instance[];
}

/** Set when a lookup has used a copy, because Nacos did not answer. */
interface Outage {
  error?: NacosError;
}

function infoOf({ definition, serving }: Found): McpServerInfo {
  const { name, version, description, protocol, enabled, tools } = definition;
  const urls = [...new Set(serving.map((instance) => urlOf(definition, instance)))].sort();
  // A copy, because the definition is kept for an outage.
  return { name, version, description, protocol, enabled, tools: structuredClone(tools), urls };
}

function whyNoUrl(found: Found | undefined): string {
  if (!found) return 'Nacos does not have it';
  const { version, enabled, protocol } = found.definition;
  if (found.service) return `no instance of ${quote(found.service)} serves version ${quote(version)}`;
  return enabled ? `its protocol is ${quote(protocol)}` : 'an operator has switched it off';
}

/** Finds MCP servers. Their definitions are polled, and their instances come through the naming subscriptions. */
export class McpDirectory {
  private readonly watches: SharedWatches<McpServerInfo | undefined>;
  /** The last definition of each lookup, which is also on disk. */
  private readonly copies = new Map<string, McpDefinition>();
  /** By watch: the service whose changes refresh it. */
  private readonly followed = new Map<string, { service: string; subscription: Subscription }>();

  constructor(
    private readonly transport: McpTransport,
    private readonly parts: McpParts,
  ) {
    this.watches = new SharedWatches(parts.context.problems, {
      connection: transport.connection,
      refresh: (key, emit) => this.refresh(key, emit),
      release: (key) => this.follow(key, undefined),
      problemOf: (key, { message }) => ({
        kind: 'stale-instances',
        reason: `The MCP server ${quote((JSON.parse(key) as McpLookup).name)} may be out of date. ${message}`,
      }),
    });
    transport.changed$?.subscribe(() => this.watches.keys().forEach((key) => this.watches.refresh(key)));
  }

  async resolve(name: string, options: McpLookupOptions): Promise<ResolvedMcpServer> {
    if (this.parts.context.lifetime.signal.aborted) throw closedError();
    const found = await this.find(checkLookup(name, options), {});
    if (!found?.service || found.serving.length === 0) {
      const version = options.version === undefined ? '' : ` in version ${quote(options.version)}`;
      throw new NacosError('NO_INSTANCE', `The MCP server ${quote(name)}${version} has no URL: ${whyNoUrl(found)}.`);
    }
    const instance = this.parts.balancers.pickOnce(found.service, found.serving, {});
    return { ...infoOf(found), url: urlOf(found.definition, instance) };
  }

  watch(name: string, options: McpLookupOptions): Observable<McpServerInfo | undefined> {
    return this.watches.watch(JSON.stringify(checkLookup(name, options)));
  }

  close(): void {
    this.watches.close();
  }

  private async refresh(key: string, emit: (info: McpServerInfo | undefined) => void): Promise<number | void> {
    const outage: Outage = {};
    const found = await this.find(JSON.parse(key) as McpLookup, outage);
    this.follow(key, found?.service);
    emit(found && infoOf(found));
    if (outage.error) throw outage.error;
    return this.transport.refreshMs;
  }

  private follow(key: string, service: string | undefined): void {
    const before = this.followed.get(key);
    if (before?.service === service) return;
    before?.subscription.unsubscribe();
    this.followed.delete(key);
    if (!service) return;
    const subscription = this.parts.directory.follow(service).subscribe(() => this.watches.refresh(key));
    this.followed.set(key, { service, subscription });
  }

  private async find({ name, version }: McpLookup, outage: Outage): Promise<Found | undefined> {
    const first = await this.read(name, version, outage);
    if (!first || version) return first && this.withInstances(first);
    const readOther = async (other: string | undefined): Promise<McpDefinition> =>
      (other !== first.version && other && (await this.read(name, other, outage))) || first;
    const latest = await this.withInstances(await readOther(first.latestVersion));
    if (latest.serving.length > 0) return latest;
    // The latest version is published before its first replica is ready, and stays so after a rollback.
    const served = first.versions.findLast((each) => instancesServing(name, each, latest.listed).length > 0);
    return served ? this.withInstances(await readOther(served)) : latest;
  }

  private async withInstances(definition: McpDefinition): Promise<Found> {
    if (!definition.service || !hasUrls(definition)) return { definition, listed: [], serving: [] };
    const service = serviceId(definition.service);
    const { instances: listed } = await this.parts.directory.lookUp(service, true);
    return { definition, service, listed, serving: instancesServing(definition.name, definition.version, listed) };
  }

  private async read(name: string, version: string | undefined, outage: Outage): Promise<McpDefinition | undefined> {
    const { cache, namespace } = this.parts;
    const path: RecordPath = ['mcp', namespace, version === undefined ? name : `${name}@${version}`];
    const id = path.join('/');
    const copy = async (): Promise<McpDefinition | undefined> =>
      this.copies.get(id) ?? (await cache.load<McpDefinition>(path))?.value;
    const { state, reason = '' } = this.transport.connection.state;
    // With Nacos known to be down, a caller need not wait for a request to fail.
    const early = (state === 'disconnected' || outage.error) && (await copy());
    if (early) {
      outage.error ??= new NacosError('UNAVAILABLE', reason);
      return early;
    }
    try {
      const definition = await this.transport.query(name, version);
      if (definition && !isDeepStrictEqual(definition, this.copies.get(id))) {
        this.copies.set(id, definition);
        cache.save(path, definition);
      } else if (!definition && this.copies.delete(id)) cache.remove(path);
      return definition;
    } catch (error) {
      const saved = isOutage(error) && (await copy());
      if (!saved) throw error;
      outage.error = error as NacosError;
      return saved;
    }
  }
}
