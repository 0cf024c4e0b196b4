import type { Clock } from '../../lib/common/clock.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import type { NamespaceSummary } from '../../lib/transport/protocol/admin.js';
import type { DocumentKey } from '../../lib/transport/protocol/document.js';
import type { PatternKind, ScopedName } from '../../lib/transport/protocol/fuzzy-watch.js';
import { checkGrayRule, type GrayOptions } from '../../lib/transport/protocol/gray-rule.js';
import type { Instance } from '../../lib/transport/protocol/instance.js';
import { DEFAULT_NAMESPACE } from '../../lib/transport/protocol/names.js';
import { isNamespaceId, checkParams } from './checks.js';
import { defaultType } from './document-type.js';
import { checkKey, Documents } from './documents.js';
import { PatternIndex } from './pattern-index.js';
import { Registry, type ServiceRef } from './registry.js';

export interface MemoryRules {
  /** `false` switches off the check of names and metadata. */
  readonly paramCheck: boolean;
  /** How long what nobody uses any more is kept. */
  readonly retentionMs: number;
}

function toScopedName({ dataId, group, namespace }: DocumentKey): ScopedName {
  return { name: dataId, group, namespace };
}

/**
 * The data and the rules of a Nacos, with no socket, file or timer of its own. The embedded server puts the wire protocols
 * on it, and the test double a client's transport. What it refuses, it throws as a `Refusal`.
 */
export class MemoryNacos {
  readonly documents = new Documents((key, exists) => this.patterns.config.update(toScopedName(key), exists));
  readonly registry: Registry;
  readonly patterns: Readonly<Record<PatternKind, PatternIndex>>;
  /** The display names of the namespaces that exist even while they are empty. */
  private readonly namespaceNames = new Map([[DEFAULT_NAMESPACE, DEFAULT_NAMESPACE]]);

  constructor(
    clock: Clock,
    readonly rules: MemoryRules,
  ) {
    const { retentionMs } = rules;
    this.registry = new Registry(clock, retentionMs, (ref, exists) => this.patterns.naming.update(ref, exists));
    this.patterns = {
      config: new PatternIndex('config', () => this.documents.keys().map(toScopedName), clock, retentionMs),
      naming: new PatternIndex('naming', () => this.registry.refs(), clock, retentionMs),
    };
  }

  checkDocument(key: DocumentKey): DocumentKey {
    checkParams(key, this.rules);
    checkKey(key);
    return key;
  }

  checkService(ref: ServiceRef): ServiceRef {
    checkParams({ ...ref, serviceName: ref.name }, this.rules);
    return ref;
  }

  checkInstance(instance: Instance): Instance {
    checkParams({ ...instance, clusters: instance.clusterName }, this.rules);
    return instance;
  }

  /** A test's own publish. Without `type`, the extension gives it. */
  async publish(key: DocumentKey, content: string, options: GrayOptions & { type?: string } = {}): Promise<void> {
    if (typeof content !== 'string') throw new NacosError('INVALID_ARGUMENT', 'The content must be text.');
    const isGray = options.betaIps !== undefined || options.tag !== undefined;
    const { tag, betaIps } = isGray ? checkGrayRule(options) : {};
    const type = options.type ?? defaultType(key.dataId);
    await this.documents.publish(this.checkDocument(key), { content, type, tag, betaIps: betaIps?.join() });
  }

  /** The default namespace first. Any other exists once it is created, or as soon as something is in it. */
  listNamespaces(): NamespaceSummary[] {
    const counts = new Map(Array.from(this.namespaceNames.keys(), (id) => [id, 0]));
    for (const { namespace } of this.registry.refs()) if (namespace) counts.set(namespace, 0);
    for (const { namespace } of this.documents.keys()) counts.set(namespace, (counts.get(namespace) ?? 0) + 1);
    return Array.from(counts, ([id, documentCount]) => ({
      id,
      name: this.namespaceNames.get(id) ?? id,
      documentCount,
    }));
  }

  /** Gives whether it was created. */
  createNamespace(namespace: string, name = namespace): boolean {
    checkParams({ namespace }, this.rules);
    const isNew = isNamespaceId(namespace) && !this.listNamespaces().some(({ id }) => id === namespace);
    if (isNew) this.namespaceNames.set(namespace, name);
    return isNew;
  }
}
