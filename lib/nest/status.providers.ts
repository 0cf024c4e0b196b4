import type { Provider } from '@nestjs/common';
import { DocumentStore } from '../config/documents/document-store.js';
import { InstanceRegistry } from '../naming/instance-registry.js';
import { ServiceDirectory } from '../naming/service-directory.js';
import { NacosRegistration } from '../registration/nacos-registration.js';
import { ReplicaManager } from '../replicas/replica.manager.js';
import { ServerListManager } from '../server-list/server-list.manager.js';
import { NacosHealthIndicator } from '../status/nacos-health.indicator.js';
import { NacosMetrics } from '../status/nacos-metrics.js';
import { NacosStatus } from '../status/nacos-status.js';
import { Transport } from '../transport/transport.js';
import { provide } from './provide.js';

export function statusProviders(name?: string): Provider[] {
  return [
    provide(name, NacosMetrics, [Transport], ({ lifetime }, transport) =>
      lifetime.own(new NacosMetrics(transport, name)),
    ),

    provide(
      name,
      NacosStatus,
      [
        NacosMetrics,
        ServerListManager,
        Transport,
        DocumentStore,
        ServiceDirectory,
        InstanceRegistry,
        NacosRegistration,
        ReplicaManager,
      ],
      ({ settings, lifetime }, metrics, servers, transport, documents, directory, registry, registration, replicas) => {
        const parts = { settings, servers, transport, documents, directory, registry, registration, replicas };
        metrics.observe(parts);
        return lifetime.own(new NacosStatus(parts));
      },
    ),

    provide(name, NacosHealthIndicator, [NacosStatus], (_context, status) => new NacosHealthIndicator(status)),
  ];
}
