/** Inject it where a gRPC client is made before `onModuleInit`: once it exists, grpc-js knows `nacos:///`. */
export class NacosGrpcResolver {}

/** grpc-js is an optional peer, so it is loaded only for an app that asks for the resolver. */
export async function enableGrpcScheme(): Promise<void> {
  const { registerGrpcScheme } = await import('./grpc/grpc-resolver.js');
  registerGrpcScheme();
}
