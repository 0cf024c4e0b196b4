import type { INestApplication } from '@nestjs/common';
import { ConfigManager, NacosHttpService } from 'nacos-nest';
import { z } from 'zod';

const schema = z.array(z.object({ prefix: z.string().regex(/^\/(.+\/)?$/), service: z.string() }));

export function useGateway(app: INestApplication): void {
  const config = app.get(ConfigManager);
  const routes = () => config.read('gateway.routes', schema);
  routes(); // Wrong routes now fail the start, and a wrong edit is rejected.
  const proxy = app.get(NacosHttpService).proxy((path) => {
    const route = routes().find(({ prefix }) => path.startsWith(prefix));
    return route && { service: route.service, path: path.slice(route.prefix.length) };
  });
  app.use(proxy);
  app.getHttpServer().on('upgrade', proxy.upgrade);
}
