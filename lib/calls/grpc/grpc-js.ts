import type * as GrpcJs from '@grpc/grpc-js';
import { requirePeer } from '../../common/optional-peer.js';

/** An import would break the bundle of every app that does not install this optional peer. */
export const grpc = requirePeer<typeof GrpcJs>('@grpc/grpc-js', 'The option naming.grpcResolver');
