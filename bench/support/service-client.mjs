import { Body, Get, Param, Post } from '@nestjs/common';
import { createApp, library } from '../clients/nacos-nest.mjs';

/** A deadline costs the same at any length, and this one holds on a busy machine. */
export const LONG_DEADLINE = { timeoutMs: 300_000 };

/** Starts an app with a `@ServiceClient` for probes/http-target.mjs, as the compiler makes it of a class with decorators. */
export async function startServiceClient(service, naming = { calls: LONG_DEADLINE }, options = {}) {
  const { remote, ServiceClient } = library;
  class Client {
    get(_path) {
      return remote();
    }
    post(_body) {
      return remote();
    }
    stream() {
      return remote({ responseType: 'stream' });
    }
  }
  Param('path')(Client.prototype, 'get', 0);
  Body()(Client.prototype, 'post', 0);
  for (const [name, route] of Object.entries({ get: Get(':path'), post: Post(), stream: Get('stream') })) {
    route(Client.prototype, name, Object.getOwnPropertyDescriptor(Client.prototype, name));
    Reflect.defineMetadata('design:returntype', Promise, Client.prototype, name);
  }
  ServiceClient(service, options)(Client);
  const app = await createApp([], [Client], {}, naming);
  return { app, client: app.get(Client) };
}
