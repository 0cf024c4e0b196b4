import 'reflect-metadata';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { GrpcMethod, MessagePattern, Transport } from '@nestjs/microservices';
import { library } from '../clients/nacos-nest.mjs';
import { LARGE, SMALL } from '../support/bodies.mjs';
import { grpcOptions } from '../support/microservices.mjs';
import { setup } from '../support/setup.mjs';

const { serverAddr, username, password, client: protocol, service: serviceName } = setup;

class StockController {
  list({ size }) {
    return { items: size === 'large' ? LARGE : [SMALL] };
  }
}
const handler = protocol === 'grpc' ? GrpcMethod('Stock', 'List') : MessagePattern('list');
handler(StockController.prototype, 'list', Object.getOwnPropertyDescriptor(StockController.prototype, 'list'));
Controller()(StockController);

class AppModule {}
const naming = { register: { serviceName, ip: '127.0.0.1' } };
const nacos = library.NacosModule.forRoot({ serverAddr, username, password, naming });
Module({ imports: [nacos], controllers: [StockController] })(AppModule);

const tcp = { transport: Transport.TCP, options: { host: '127.0.0.1', port: 0 } };
const transport = protocol === 'grpc' ? grpcOptions('127.0.0.1:0') : tcp;
const app = await NestFactory.createMicroservice(AppModule, { ...transport, logger: ['error'] });
await app.listen();

/** Once Nacos lists it. */
export function port() {
  const lists$ = app.get(library.NamingService).watch(serviceName);
  return new Promise((resolve) => lists$.subscribe(([instance]) => instance && resolve(instance.port)));
}
