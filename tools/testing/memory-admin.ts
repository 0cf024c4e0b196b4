import { NacosError } from '../../lib/common/nacos.error.js';
import { slicePage } from '../memory/slice-page.js';
import type { AdminTransport, Revision } from '../../lib/transport/protocol/admin.js';
import { type DocumentKey, md5Of } from '../../lib/transport/protocol/document.js';
import { instanceId } from '../../lib/transport/protocol/instance.js';
import type { HistoryEntry } from '../memory/history.js';
import type { ServiceRef } from '../memory/registry.js';
import type { MemorySession } from './memory-session.js';

function toRevision({ id, at, action, author, variant }: HistoryEntry): Revision {
  return { id: String(id), action, at: new Date(at), ...author, isGray: variant !== undefined, variant };
}

/** Answers `NacosAdmin` from a Nacos in memory. */
export function createAdminTransport(session: MemorySession): AdminTransport {
  const { nacos } = session;
  const { documents, registry } = nacos;
  const checkDocument = (key: DocumentKey): Promise<DocumentKey> => session.request(() => nacos.checkDocument(key));
  const checkService = (ref: ServiceRef): Promise<ServiceRef> => session.request(() => nacos.checkService(ref));

  const config: AdminTransport['config'] = {
    listNamespaces: async () => nacos.listNamespaces(),
    createNamespace: (id, name) => session.request(() => void nacos.createNamespace(id, name)),
    async listDocuments({ namespace }, page) {
      const summaries = documents.list(namespace).map(({ key, type, md5 }) => ({ ...key, type, md5 }));
      return slicePage(summaries, page);
    },
    async readDocument(key) {
      const document = documents.get(await checkDocument(key));
      if (!document) return undefined;
      const { content, md5, type, description, tags, appName, encryptedDataKey } = document;
      return {
        ...key,
        content,
        md5,
        type,
        description,
        encryptedDataKey,
        attributes: { desc: description, config_tags: tags, appName },
      };
    },
    async readBeta(key) {
      const beta = documents.gray.get(await checkDocument(key), 'beta');
      if (!beta) return undefined;
      const { content, md5, encryptedDataKey } = beta.body;
      return { ...key, variant: 'beta', content, md5, encryptedDataKey, betaIps: beta.rule.betaIps };
    },
    listRevisions: async (key, page) =>
      slicePage(documents.history.listWithVariants(await checkDocument(key)).map(toRevision), page),
    async readRevision(key, id) {
      const entry = documents.history.get(await checkDocument(key), Number(id));
      if (!entry) return undefined;
      const { content, type, description, tags, appName, encryptedDataKey = '' } = (entry.before ?? entry.after)!;
      return {
        ...toRevision(entry),
        content,
        md5: md5Of(content),
        type,
        description,
        attributes: { config_tags: tags, appName },
        encryptedDataKey,
      };
    },
    listListeners: async (key) => documents.listListeners(await checkDocument(key)).map(({ ip, md5 }) => ({ ip, md5 })),
  };

  const naming: AdminTransport['naming'] = {
    async listServices({ namespace }, page) {
      const refs = registry.refs().filter((ref) => ref.namespace === namespace);
      const summaries = refs.map((ref) => {
        const instances = registry.instances(ref);
        const healthyCount = instances.filter(({ healthy }) => healthy).length;
        return { ...ref, instanceCount: instances.length, healthyCount };
      });
      return slicePage(summaries, page);
    },
    async listClusters(ref) {
      return [...new Set(registry.instances(await checkService(ref)).map(({ clusterName }) => clusterName))];
    },
    async listInstances(ref, cluster, page) {
      const instances = registry
        .instances(await checkService(ref))
        .filter(({ clusterName }) => clusterName === cluster);
      return slicePage(instances, page);
    },
    updateInstance: (ref, instance, withMetadata) =>
      session.request(() => {
        const { weight, enabled, metadata } = withMetadata ? nacos.checkInstance(instance) : instance;
        const id = instanceId(instance);
        if (!registry.hasInstance(ref, id)) throw new NacosError('NO_INSTANCE', `The instance has left ${ref.name}.`);
        return registry.edit(ref, id, (before) => ({ ...before, weight, enabled, ...(withMetadata && { metadata }) }));
      }),
    async listSubscribers(ref, page) {
      const subscribers = registry.listSubscribers(await checkService(ref)).map(({ ip, appName }) => ({ ip, appName }));
      return slicePage(subscribers, page);
    },
  };
  return { config, naming };
}
