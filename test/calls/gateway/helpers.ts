import { type INestApplication, Module, type MiddlewareConsumer } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { once } from 'node:events';
import { type IncomingMessage, request, type RequestOptions } from 'node:http';
import { connect } from 'node:net';
import { NacosHttpService, NacosModule, type NamingOptions, type ProxyRouter } from '../../../lib/index.js';
import { closeAfterTest } from '../../support/app.js';
import { cleanup } from '../../support/cleanup.js';
import { portOf } from '../../support/fault-proxy.js';
import { RecordingLog } from '../../support/recording-log.js';

interface GatewayOptions {
  platform: 'express' | 'fastify' | 'fastify with HTTP/2';
  router?: ProxyRouter;
  naming?: NamingOptions;
  before?: (app: INestApplication) => void;
  /** Applies the proxy to these routes with `MiddlewareConsumer`, in place of `app.use`. */
  routes?: string;
}

/** A gateway whose service `stock` is at the port. */
export async function startGateway(servicePort: number, options: GatewayOptions) {
  const { platform, router = () => ({ service: 'stock' }), naming, before, routes } = options;
  const services = { stock: [`127.0.0.1:${servicePort}`] };
  @Module({ imports: [NacosModule.forRoot({ enabled: false, naming: { services, ...naming } })] })
  class GatewayModule {
    configure(consumer: MiddlewareConsumer) {
      if (routes) consumer.apply(proxy).forRoutes(routes);
    }
  }
  const adapter =
    platform === 'express' ? new ExpressAdapter() : new FastifyAdapter({ http2: platform !== 'fastify' } as any);
  const log = new RecordingLog();
  const app = closeAfterTest(await NestFactory.create(GatewayModule, adapter, { logger: log, abortOnError: false }));
  const proxy = app.get(NacosHttpService).proxy(router);
  before?.(app);
  if (!routes) app.use(proxy);
  const server = app.getHttpServer().on('upgrade', proxy.upgrade);
  await app.listen(0, '127.0.0.1');
  const port = portOf(server);

  const open = (path: string, more: RequestOptions = {}) => {
    const sent = request({ host: '127.0.0.1', port, path, agent: false, ...more });
    cleanup(() => sent.destroy());
    return Object.assign(sent, { reply: once(sent, 'response').then(([reply]) => reply as IncomingMessage) });
  };
  const send = (path: string, more?: RequestOptions, body?: string | Buffer) => open(path, more).end(body).reply;
  /** Writes the text as bytes, and keeps what comes back. */
  const write = (text: string) => {
    const socket = Object.assign(connect(port, '127.0.0.1'), { received: '', failure: undefined as unknown });
    socket.on('data', (chunk) => (socket.received += chunk.toString('latin1')));
    socket.on('error', (error) => (socket.failure = error)).write(text, 'latin1');
    cleanup(() => socket.destroy());
    return socket;
  };
  return { app, log, server, port, open, send, write };
}
