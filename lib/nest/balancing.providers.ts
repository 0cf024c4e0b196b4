import type { Provider } from '@nestjs/common';
import { NacosGrpcResolver } from '../calls/nacos-grpc-resolver.js';
import { NacosHttpService } from '../calls/nacos-http.service.js';
import { NamingService } from '../naming/naming.service.js';
import { provide } from './provide.js';

export function balancingProviders(name?: string): Provider[] {
  return [
    provide(name, NacosHttpService, [NamingService], ({ settings, lifetime }, naming) =>
      lifetime.own(new NacosHttpService(naming, settings.naming.calls)),
    ),

    provide(name, NacosGrpcResolver, [NamingService], async ({ settings, lifetime }, naming) => {
      if (settings.naming.grpcResolver) {
        const { serveGrpcTargets } = await import('../calls/grpc-resolver.js');
        lifetime.own(serveGrpcTargets({ name, naming, ownCluster: settings.naming.cluster }));
      }
      return new NacosGrpcResolver();
    }),
  ];
}
