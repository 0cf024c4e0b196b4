export { NacosClientTcp, type NacosClientTcpOptions } from './nacos-client-tcp.js';
