export type { RemoteOptions, ServiceClientOptions } from './client/service-client.options.js';
export type { ServiceFetch } from './http/service-fetch.js';
export { NacosGrpcResolver } from './nacos-grpc-resolver.js';
export { NacosHttpService } from './nacos-http.service.js';
export type { ProxyRouter, ProxyTarget, ServiceProxy } from './gateway/proxy.options.js';
export type { NacosRequestConfig, NacosRequestInit, RoutingOptions } from './routing.options.js';
