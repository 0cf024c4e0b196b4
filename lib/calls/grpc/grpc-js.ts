import type * as GrpcJs from '@grpc/grpc-js';
import { NacosError } from '../../common/nacos.error.js';

/** Set by `loadGrpcJs`. A static import would break the bundle of every app that does not install this optional peer. */
export let grpc: typeof GrpcJs;

export async function loadGrpcJs(): Promise<void> {
  grpc = await import('@grpc/grpc-js').catch((error: NodeJS.ErrnoException) => {
    if (!error.code?.endsWith('MODULE_NOT_FOUND')) throw error;
    throw new NacosError(
      'INVALID_OPTIONS',
      'The option naming.grpcResolver needs a package: npm install @grpc/grpc-js',
    );
  });
}
