import { pathToFileURL } from 'node:url';
import { createContext } from '../support/nest.mjs';
import { setup } from '../support/setup.mjs';

export const library = await import(pathToFileURL(setup.entry));

export function createApp(imports = [], providers = [], config = {}, naming = {}) {
  const { serverAddr, username, password } = setup;
  const nacos = library.NacosModule.forRoot({ serverAddr, username, password, config: { imports, ...config }, naming });
  return createContext({ imports: [nacos], providers });
}

export async function openConfig() {
  const config = (await createApp()).get(library.ConfigManager);
  return (dataId, listener) => config.watchConfig(dataId).subscribe(listener);
}

export async function openNaming() {
  const naming = (await createApp()).get(library.NamingService);
  return async (service) => {
    if (setup.promised) return () => naming.selectOneHealthyInstance(service);
    const balancer = await naming.balancer(service);
    return () => balancer.pick();
  };
}

export async function boot(dataIds) {
  const config = (await createApp(dataIds)).get(library.ConfigManager);
  return dataIds.map((_, n) => config.get(`document${n}`));
}
