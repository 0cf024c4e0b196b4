import { randomUUID } from 'node:crypto';
import { NEVER, type Observable, Subject } from 'rxjs';
import type { AdminTransport } from '../../lib/transport/protocol/admin.js';
import { documentId, type DocumentKey, type StoredDocument } from '../../lib/transport/protocol/document.js';
import type { PatternKind } from '../../lib/transport/protocol/fuzzy-watch.js';
import { toGrayName } from '../../lib/transport/protocol/gray.js';
import { serviceId, type ServiceKey } from '../../lib/transport/protocol/instance.js';
import type {
  ConfigTransport,
  McpTransport,
  NamingTransport,
  PatternTransport,
  ServiceUpdate,
  Transport,
} from '../../lib/transport/transport.js';
import { checkRegistration } from '../memory/checks.js';
import type { ServedDocument } from '../memory/document-type.js';
import type { ServiceRef } from '../memory/registry.js';
import { createAdminTransport } from './memory-admin.js';
import { createMcpTransport, createPatternTransport } from './memory-features.js';
import type { MemorySession } from './memory-session.js';

/** Gives a client a Nacos in memory in place of the network. It behaves as gRPC does. */
export class MemoryTransport implements Transport {
  readonly config: ConfigTransport;
  readonly naming: NamingTransport;
  readonly patterns: Record<PatternKind, PatternTransport>;
  readonly mcp: McpTransport;
  readonly connections: readonly MemorySession[];
  readonly requests$: Observable<never> = NEVER;

  constructor(private readonly session: MemorySession) {
    this.config = createConfigTransport(session);
    this.naming = createNamingTransport(session);
    this.patterns = {
      config: createPatternTransport(session, 'config'),
      naming: createPatternTransport(session, 'naming'),
    };
    this.mcp = createMcpTransport(session);
    this.connections = [session];
  }

  get admin(): AdminTransport {
    return createAdminTransport(this.session);
  }

  async probeServers(): Promise<void> {}

  close(): void {
    this.session.close();
  }
}

function toStored(document: ServedDocument | undefined): StoredDocument | undefined {
  if (!document) return undefined;
  const { content, md5, type, encryptedDataKey, variant } = document;
  return { content, md5, type, encryptedDataKey, variant };
}

function createConfigTransport(session: MemorySession): ConfigTransport {
  const { nacos, client, identity, heldMd5s } = session;
  const { documents } = nacos;
  const changed$ = new Subject<DocumentKey>();
  const about = <T>(key: DocumentKey, action: () => T | Promise<T>): Promise<T> =>
    session.request(() => {
      nacos.checkDocument(key);
      return action();
    });

  const listen = (key: DocumentKey, md5: string): void => {
    const name = `listen ${documentId(nacos.checkDocument(key))}`;
    const push = (): void => changed$.next(key);
    heldMd5s.set(name, md5);
    session.hold(name, () => documents.listen(key, push, () => ({ ...client, identity, md5: heldMd5s.get(name)! })));
    if (md5 !== documents.servedMd5(key, identity)) push();
  };

  return {
    connection: session,
    changed$,
    read: (key, tag) => about(key, () => toStored(documents.query(key, identity, tag))),
    readBase: (key) => about(key, () => toStored(documents.get(key))),
    describe: (key) =>
      about(key, () => {
        const base = documents.get(key);
        return base && { type: base.type, attributes: { desc: base.description } };
      }),
    publish(key, { gray, attributes, ...write }) {
      const publication = { ...write, ...attributes, tag: gray?.tag, betaIps: gray?.betaIps?.join() };
      return about(key, () => documents.publish(key, publication, { username: client.appName, ip: client.ip }));
    },
    remove: (key) => about(key, () => documents.remove(key, { ip: client.ip })),
    stopGray: (key, variant) => about(key, () => documents.gray.stop(key, toGrayName(variant))),
    listen: (entries) => session.request(() => entries.forEach(({ key, md5 }) => listen(key, md5))),
    async unlisten(keys) {
      for (const key of keys) session.release(`listen ${documentId(key)}`);
    },
  };
}

function createNamingTransport(session: MemorySession): NamingTransport {
  const { nacos, namingNamespace: namespace } = session;
  const { registry } = nacos;
  const updates$ = new Subject<ServiceUpdate>();
  const owner = randomUUID();
  const isOverHttp = session.transport === 'http';
  const about = <T>(service: ServiceKey, action: (ref: ServiceRef) => T | Promise<T>): Promise<T> =>
    session.request(() => action(nacos.checkService({ ...service, namespace: service.namespace ?? namespace })));

  return {
    connection: session,
    updates$,
    async setInstances(service, instances) {
      const slot = `slot ${serviceId(service)}`;
      if (instances.length === 0) return session.release(slot);
      await about(service, (ref) => {
        for (const instance of instances) nacos.checkInstance(instance);
        // Over gRPC, more than one go as a batch, for which Nacos skips this check.
        if (isOverHttp || instances.length === 1) instances.forEach(checkRegistration);
        registry.fill(ref, owner, instances);
        session.hold(slot, () => () => registry.empty(ref, owner));
      });
    },
    writePersistent: (verb, service, instance) =>
      verb === 'register'
        ? about(service, (ref) =>
            registry.registerPersistent(ref, nacos.checkInstance(isOverHttp ? checkRegistration(instance) : instance)),
          )
        : about(service, (ref) => registry.deregisterPersistent(ref, instance)),
    query: (service) => about(service, (ref) => registry.lookUp(ref)),
    subscribe: (service) =>
      about(service, (ref) => {
        const push = (): void => updates$.next({ service, instances: registry.lookUp(ref) });
        session.hold(`subscription ${serviceId(service)}`, () => registry.subscribe(ref, push, session.client));
        push();
      }),
    unsubscribe: async (service) => session.release(`subscription ${serviceId(service)}`),
    listServices: (group) =>
      about({ group, name: '' }, () => registry.page(namespace, group, 1, Number.MAX_SAFE_INTEGER).names),
  };
}
