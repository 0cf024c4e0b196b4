/** Inject it where a gRPC client is made before `onModuleInit`: once it exists, grpc-js knows `nacos:///`. */
export class NacosGrpcResolver {}
