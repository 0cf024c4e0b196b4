import { pathToFileURL } from 'node:url';
import { createContext } from '../support/nest.mjs';
import { setup } from '../support/setup.mjs';

export const library = await import(pathToFileURL(setup.entry));

export function createApp(imports = [], providers = [], config = {}, naming = {}) {
  const { serverAddr, username, password, namespace, clientIp } = setup;
  const nacos = library.NacosModule.forRoot({
    serverAddr,
    username,
    password,
    namespace,
    clientIp,
    config: { imports, ...config },
    naming,
  });
  return createContext({ imports: [nacos], providers });
}

export async function openConfig() {
  const config = (await createApp()).get(library.ConfigManager);
  return (dataId, listener) => config.watchConfig(dataId).subscribe(listener);
}

export async function openNaming() {
  const app = await createApp();
  const naming = app.get(library.NamingService);
  return {
    selectOne: (service) => naming.selectOneHealthyInstance(service),
    selectOneFiltered: (service) => naming.selectOneHealthyInstance(service, { metadata: { version: 'v1' } }),
    getAll: (service) => naming.getAllInstances(service),
    select: (service) => naming.selectInstances(service),
    selectFiltered: (service) => naming.selectInstances(service, { metadata: { version: 'v1' } }),
    getInfo: (service) => naming.getServiceInfo(service),
    ask: (service) => naming.getAllInstances(service, { subscribe: false }),
    watch: (service, listener) => naming.watch(service).subscribe(listener),
    register: (service, instance) => naming.registerInstance(service, instance),
    deregister: (service, instance) => naming.deregisterInstance(service, instance),
    registerMany: (service, instances) => naming.registerInstances(service, instances),
    deregisterMany: (service, instances) => naming.deregisterInstances(service, instances),
    app,
  };
}

export async function boot(dataIds) {
  const config = (await createApp(dataIds)).get(library.ConfigManager);
  return dataIds.map((_, n) => config.get(`document${n}`));
}
