import type { ConnectionOptions } from './nacos.options.js';

/**
 * Replaces the options of the connection where none is opened, because there they are often blank or half set. The type
 * makes sure that no new one is forgotten.
 */
export const WITHOUT_CONNECTION: Record<
  Exclude<keyof ConnectionOptions, 'namespace' | 'startupTimeoutMs' | 'requestTimeoutMs'>,
  undefined | false
> = {
  serverAddr: undefined,
  endpoint: undefined,
  clusterConf: undefined,
  contextPath: undefined,
  transport: undefined,
  grpcPort: undefined,
  grpcPortOffset: undefined,
  tls: undefined,
  username: undefined,
  password: undefined,
  accessKey: undefined,
  secretKey: undefined,
  signatureRegionId: undefined,
  credentials: undefined,
  cacheDir: false,
  cacheName: undefined,
};
