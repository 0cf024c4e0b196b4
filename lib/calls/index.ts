export type { CallOptions, NacosRequestConfig, RoutingOptions } from './call.options.js';
export { NacosGrpcResolver } from './nacos-grpc-resolver.js';
export { NacosHttpService } from './nacos-http.service.js';
