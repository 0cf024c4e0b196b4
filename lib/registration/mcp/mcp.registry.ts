import { isDeepStrictEqual } from 'node:util';
import { defer, type Observable, type Subscription } from 'rxjs';
import { quote } from '../../common/log.js';
import { closedError, isOutage, NacosError } from '../../common/nacos.error.js';
import { SharedWatches } from '../../common/shared-watches.js';
import type { CacheFolder, RecordPath } from '../../common/storage/cache-folder.js';
import { frozenCopy } from '../../config/values/scalar.js';
import type { BalancerRegistry } from '../../discovery/balancer/balancer-registry.js';
import { ServiceCallError } from '../../discovery/balancer/service-call.error.js';
import type { WriteResult } from '../../discovery/naming.options.js';
import type { ServiceDirectory } from '../../discovery/service-directory.js';
import { type Instance, serviceId } from '../../transport/protocol/instance.js';
import type { McpDefinition } from '../../transport/protocol/mcp.js';
import { lacksAbility } from '../../transport/server-versions.js';
import type { McpTransport, Transport } from '../../transport/transport.js';
import { buildUrl, instancesServing, PROTOCOLS_WITH_URL } from './endpoints.js';
import { McpPublisher, type PublisherParts } from './mcp-publisher.js';
import {
  checkLookup,
  type McpLookup,
  type McpLookupOptions,
  type McpServerInfo,
  type McpServerOptions,
  type ResolvedMcpServer,
} from './mcp.options.js';

/** @internal */
export interface McpParts extends PublisherParts {
  readonly transport: Pick<Transport, 'mcp' | 'naming'>;
  readonly directory: ServiceDirectory;
  readonly balancers: BalancerRegistry;
  readonly cache: CacheFolder;
}

interface FoundServer {
  readonly definition: McpDefinition;
  /** The id of its service, if it has URLs. */
  readonly service?: string;
  /** All instances of that service, whatever they serve. */
  readonly listed: readonly Instance[];
  readonly serving: readonly Instance[];
  readonly info: McpServerInfo;
  /** Until then, `resolve` uses it again for as long as `listed` is current. */
  readonly expiresAt: number;
}

/** Set when a lookup has used a copy, because Nacos did not answer. */
interface Outage {
  error?: NacosError;
}

function buildLookupId({ name, version }: McpLookup): string {
  return version === undefined ? name : `${name}@${version}`;
}

function explainNoUrl(found: FoundServer | undefined): string {
  if (!found) return 'Nacos does not have it';
  const { version, enabled, protocol } = found.info;
  if (found.service) return `no instance of ${quote(found.service)} serves version ${quote(version)}`;
  return enabled ? `its protocol is ${quote(protocol)}` : 'an operator has switched it off';
}

function noUrlError({ name, version }: McpLookup, found: FoundServer | undefined): ServiceCallError {
  const wanted = version === undefined ? quote(name) : `${quote(name)} in version ${quote(version)}`;
  return new ServiceCallError('NO_INSTANCE', `The MCP server ${wanted} has no URL: ${explainNoUrl(found)}.`, name);
}

/** Publishes this app's MCP tools in Nacos, and finds those of others. It needs Nacos 3.0.3 or later, over gRPC. */
export class McpRegistry {
  private publisher?: McpPublisher;
  /** Definitions are polled, and instances come through the naming subscriptions. */
  private readonly watches: SharedWatches<McpServerInfo | undefined>;
  /** The last definition of each lookup, which is also on disk. */
  private readonly copies = new Map<string, McpDefinition>();
  /** The last answer to each lookup, if that had a URL. */
  private readonly answers = new Map<string, FoundServer>();
  /** By watch: the service whose changes refresh it. */
  private readonly followed = new Map<string, { service: string; subscription: Subscription }>();

  /** @internal */
  constructor(private readonly parts: McpParts) {
    this.watches = new SharedWatches(parts.context.problems, {
      connection: parts.transport.naming.connection,
      refresh: (key, emit) => this.refresh(key, emit),
      release: (key) => this.follow(key, undefined),
      problemOf: (key, { message }) => ({
        kind: 'stale-instances',
        reason: `The MCP server ${quote((JSON.parse(key) as McpLookup).name)} may be out of date. ${message}`,
      }),
    });
    parts.context.lifetime.own(this.watches);
    parts.cache.lost$.subscribe(() =>
      this.copies.forEach((copy, id) => parts.cache.save(['mcp', parts.namespace, id], copy)),
    );
    parts.transport.mcp?.changed$?.subscribe(() => this.watches.keys().forEach((key) => this.watches.refresh(key)));
  }

  /**
   * Publishes the tools, with this app's own instance as the endpoint. Call it in `onApplicationBootstrap`: callers get the
   * address only once the app has registered. It gives `off`, and does nothing, where registration is switched off.
   */
  async register(server: McpServerOptions): Promise<WriteResult | 'off'> {
    if (this.parts.registration.settings.mode === 'off') return 'off';
    this.publisher ??= new McpPublisher(this.requireTransport(), this.parts);
    return this.publisher.register(server);
  }

  /**
   * A URL to connect to, with the tools. Throws `NO_INSTANCE` if there is none. It asks Nacos again when the instances have
   * changed, and after `intervals.servicePollMs`. With Nacos down it uses the last answer.
   */
  async resolve(name: string, options: McpLookupOptions = {}): Promise<ResolvedMcpServer> {
    if (this.parts.context.lifetime.signal.aborted) throw closedError();
    const lookup = checkLookup(name, options);
    const found = this.recall(lookup) ?? (await this.find(lookup, {}));
    if (!found?.service || found.serving.length === 0) throw noUrlError(lookup, found);
    return {
      url: buildUrl(found.definition, this.parts.balancers.pickOnce(found.service, found.serving, {})),
      ...found.info,
    };
  }

  /** The server now, and after each change of its URLs, version or switches. `undefined` while Nacos does not have it. */
  watch(name: string, options: McpLookupOptions = {}): Observable<McpServerInfo | undefined> {
    return defer(() => this.watches.watch(JSON.stringify(checkLookup(name, options))));
  }

  private requireTransport(): McpTransport {
    if (!this.parts.transport.mcp) throw lacksAbility('mcp');
    return this.parts.transport.mcp;
  }

  private recall(lookup: McpLookup): FoundServer | undefined {
    const found = this.answers.get(buildLookupId(lookup));
    if (!found || performance.now() >= found.expiresAt) return undefined;
    return this.parts.directory.peek(found.service!)?.instances === found.listed ? found : undefined;
  }

  private async refresh(key: string, emit: (info: McpServerInfo | undefined) => void): Promise<number | void> {
    const outage: Outage = {};
    const found = await this.find(JSON.parse(key) as McpLookup, outage);
    this.follow(key, found?.service);
    emit(found?.info);
    if (outage.error) throw outage.error;
    return this.requireTransport().refreshMs;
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

  private async find(lookup: McpLookup, outage: Outage): Promise<FoundServer | undefined> {
    const found = await this.chooseVersion(lookup, outage);
    if (found?.serving.length) this.answers.set(buildLookupId(lookup), found);
    else this.answers.delete(buildLookupId(lookup));
    return found;
  }

  private async chooseVersion({ name, version }: McpLookup, outage: Outage): Promise<FoundServer | undefined> {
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

  private async withInstances(definition: McpDefinition): Promise<FoundServer> {
    const { name, version, description, protocol, enabled, tools } = definition;
    const hasUrls = enabled && PROTOCOLS_WITH_URL.some((each) => each === protocol);
    const service = hasUrls && definition.service ? serviceId(definition.service) : undefined;
    const listed = service ? (await this.parts.directory.lookUp(service, true)).instances : [];
    const serving = instancesServing(name, version, listed);
    const urls = [...new Set(serving.map((instance) => buildUrl(definition, instance)))].sort();
    // Frozen, since all callers share it.
    const info = frozenCopy({ name, version, description, protocol, enabled, tools, urls });
    const expiresAt = performance.now() + (this.requireTransport().refreshMs ?? 0);
    return { definition, service, listed, serving, info, expiresAt };
  }

  private async read(name: string, version: string | undefined, outage: Outage): Promise<McpDefinition | undefined> {
    const { cache, namespace } = this.parts;
    const transport = this.requireTransport();
    const id = buildLookupId({ name, version });
    const path: RecordPath = ['mcp', namespace, id];
    const copy = async (): Promise<McpDefinition | undefined> =>
      this.copies.get(id) ?? (await cache.load<McpDefinition>(path))?.value;
    const { state, reason = '' } = transport.connection.state;
    // With Nacos known to be down, a caller need not wait for a request to fail.
    const early = (state === 'disconnected' || outage.error) && (await copy());
    if (early) {
      outage.error ??= new NacosError('UNAVAILABLE', reason);
      return early;
    }
    try {
      const definition = await transport.query(name, version);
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
