import { NacosError } from '../common/nacos.error.js';

/** Inject it where a gRPC client is made before `onModuleInit`: once it exists, grpc-js knows `nacos:///`. */
export class NacosGrpcResolver {}

/** grpc-js is an optional peer, so it is loaded only for an app that asks for the resolver. */
export async function enableGrpcScheme(): Promise<void> {
  const { registerGrpcScheme } = await import('./grpc/grpc-resolver.js').catch((error: NodeJS.ErrnoException) => {
    if (!error.code?.endsWith('MODULE_NOT_FOUND')) throw error;
    throw new NacosError(
      'INVALID_OPTIONS',
      'The option naming.grpcResolver needs a package: npm install @grpc/grpc-js',
    );
  });
  registerGrpcScheme();
}
