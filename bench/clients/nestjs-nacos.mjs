import { createContext } from '../support/nest.mjs';
import { setup } from '../support/setup.mjs';

// After Nest, which it loads by `require`.
const { NacosConfigModule, NacosConfigService } = (await import('nestjs-nacos')).default;

const imports = [NacosConfigModule.register({ url: setup.serverAddr })];

export async function openConfig() {
  const service = (await createContext({ imports })).get(NacosConfigService);
  return (dataId, handler) => service.subscribeKeyItem({ dataId, handler });
}

/** It only fetches the text: it neither parses nor watches it. */
export async function boot(dataIds) {
  const useFactory = (service) => Promise.all(dataIds.map((dataId) => service.getKeyItemConfig({ dataId })));
  const providers = [{ provide: 'documents', inject: [NacosConfigService], useFactory }];
  return (await createContext({ imports, providers })).get('documents');
}
