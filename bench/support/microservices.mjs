import { Transport } from '@nestjs/microservices';
import { join } from 'node:path';

export function grpcOptions(url) {
  const protoPath = join(import.meta.dirname, 'stock.proto');
  const channelOptions = { 'grpc.enable_http_proxy': 0 };
  return { transport: Transport.GRPC, options: { url, package: 'shop', protoPath, channelOptions } };
}
