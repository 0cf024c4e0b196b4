import type * as GrpcJs from '@grpc/grpc-js';
import { NacosError } from '../../common/nacos.error.js';
import { requirePeer } from '../../common/optional-peer.js';

/** An import would break the bundle of every app that does not install this optional peer. */
export const grpc = requirePeer<typeof GrpcJs>('@grpc/grpc-js', 'The option naming.grpcResolver');

/** grpc-js has only experimental interfaces for resolvers and balancers, and may change them in any release. */
const EXPERIMENTAL_NAMES = [
  'registerResolver',
  'registerLoadBalancerType',
  'createChildChannelControlHelper',
  'statusOrFromValue',
  'statusOrFromError',
  'LeafLoadBalancer',
  'UnavailablePicker',
] as const;

export function checkGrpcJs(): void {
  const missing = EXPERIMENTAL_NAMES.find((name) => typeof grpc.experimental[name] !== 'function');
  if (!missing) return;
  const message = `The option naming.grpcResolver needs experimental.${missing}, which this release of @grpc/grpc-js lacks.`;
  throw new NacosError('NOT_SUPPORTED', `${message} Run: npm install @grpc/grpc-js@1.14`);
}
