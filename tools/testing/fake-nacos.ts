// Not the global one, which fake timers replace.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { closedError, NacosError } from '../../lib/common/nacos.error.js';
import type { DocumentOptions } from '../../lib/config/config.types.js';
import type { DocumentStore } from '../../lib/config/documents/document-store.js';
import { isPlainObject } from '../../lib/config/values/scalar.js';
import type { LeaderElection } from '../../lib/coordination/election/leader-election.js';
import type { McpLookupOptions } from '../../lib/registration/mcp/mcp.types.js';
import type { ServiceOptions } from '../../lib/discovery/naming.options.js';
import { documentId, type DocumentKey } from '../../lib/transport/protocol/document.js';
import { type GrayOptions, grayRuleIn, variantNamed } from '../../lib/transport/protocol/gray-rule.js';
import type { Instance } from '../../lib/transport/protocol/instance.js';
import { setLeader } from './fake-leader.js';
import type { FakeService } from './fake-service.js';
import type { MemoryTransport } from './memory.transport.js';
import type { FakeInstance, FakeMcpServer } from './testing.options.js';

/**
 * Changes what the app finds in Nacos. Each change resolves once the app has it. A config edit that the app refuses
 * rejects with the reason, and stays in the fake until it is mended, as it would on a server.
 */
export class FakeNacos {
  /** @internal */
  constructor(
    private readonly server: MemoryTransport,
    private readonly store: DocumentStore,
    private readonly elections: LeaderElection,
  ) {}

  /** Merges values into those set so far, as one edit. `undefined` removes a key. */
  async setConfig(values: object): Promise<void> {
    if (!isPlainObject(values)) throw new NacosError('INVALID_ARGUMENT', 'The values must be an object.');
    await this.untilApplied(this.server.mergeValues(values));
  }

  /** With `betaIps` or `tag`, it sets a gray variant. */
  async setDocument(
    dataId: string,
    content: string,
    options: DocumentOptions & GrayOptions & { type?: string } = {},
  ): Promise<void> {
    if (typeof content !== 'string') throw new NacosError('INVALID_ARGUMENT', 'The content must be text.');
    const key = this.server.documentKeyOf(dataId, options);
    this.server.config.set(key, content, { type: options.type, gray: grayRuleIn(options) });
    await this.untilApplied(key);
  }

  async removeDocument(dataId: string, options?: DocumentOptions): Promise<void> {
    const key = this.server.documentKeyOf(dataId, options);
    this.server.config.set(key, undefined);
    await this.untilApplied(key);
  }

  /** Stops the beta, or with `tag` the variant for that tag. */
  async stopGray(dataId: string, options: DocumentOptions & { tag?: string } = {}): Promise<void> {
    const key = this.server.documentKeyOf(dataId, options);
    await this.server.config.stopGray(key, variantNamed(options.tag));
    await this.untilApplied(key);
  }

  /** The text of a document, such as one that the app has published. */
  getDocument(dataId: string, options?: DocumentOptions): string | undefined {
    return this.server.config.get(this.server.documentKeyOf(dataId, options))?.content;
  }

  /** Replaces the instances set so far. Those that the app has registered stay. */
  async setInstances(service: string, instances: readonly FakeInstance[], options?: ServiceOptions): Promise<void> {
    if (!Array.isArray(instances)) throw new NacosError('INVALID_ARGUMENT', 'The instances must be a list.');
    this.server.setInstances(service, instances, options);
    await nextTurn();
  }

  /** Answers the app's HTTP calls to a service from now on, with no socket. A service with no instances gets one. */
  async answer(service: string, answer: FakeService, options?: ServiceOptions): Promise<void> {
    if (typeof answer !== 'function') throw new NacosError('INVALID_ARGUMENT', 'The answer must be a function.');
    this.server.answer(service, answer, options);
    await nextTurn();
  }

  /** All instances of a service, with those that the app has registered. */
  getInstances(service: string, options?: ServiceOptions): readonly Instance[] {
    return this.server.naming.get(this.server.serviceKeyOf(service, options));
  }

  /** The app leads every election, until this says that another replica does. */
  async setLeader(election: string, isLeader: boolean): Promise<void> {
    await setLeader(this.server.config, this.elections, election, isLeader);
  }

  /** Adds a version of another app's MCP server, or replaces it. */
  async setMcpServer(server: FakeMcpServer): Promise<void> {
    this.server.setMcpServer(server);
    await nextTurn();
  }

  /** Switches an MCP tool on or off, as an operator does. The default version is the latest. */
  async switchMcpTool(
    server: string,
    tool: string,
    enabled: boolean,
    { version }: McpLookupOptions = {},
  ): Promise<void> {
    this.server.mcp.switchTool(server, version, tool, enabled);
    await nextTurn();
  }

  private async untilApplied(key: DocumentKey): Promise<void> {
    const { config } = this.server;
    const skipsLayer = this.server.isPinned(key);
    for (;;) {
      await nextTurn();
      if (config.connection.state.state === 'closed') throw closedError();
      const md5 = config.md5At(key);
      const views = this.store
        .report()
        .documents.filter((view) => documentId(view) === documentId(key) && !(skipsLayer && view.role === 'layer'));
      const rejection = views.find((view) => view.rejection?.md5 === md5)?.rejection;
      if (rejection) throw new NacosError(rejection.code, `The app rejected the edit. ${rejection.reason}`);
      if (views.every((view) => view.md5 === md5 && !view.rejection)) return;
    }
  }
}
