import { pathToFileURL } from 'node:url';
import { setup } from '../support/setup.mjs';

const { NacosClient } = await import(new URL('client/index.js', pathToFileURL(setup.entry)));

export function startClient(options) {
  const { serverAddr, username, password, transport } = setup;
  return NacosClient.start({ serverAddr, username, password, transport, ...options });
}

export async function boot(imports) {
  const { config } = await startClient({ config: { imports } });
  return imports.map((_, n) => config.get(`document${n}`));
}

export async function openRequests() {
  const { config } = await startClient();
  return {
    get: (dataId) => config.getConfig(dataId),
    publish: (dataId, text) => config.publishConfig(dataId, text, { type: 'text', description: 'A benchmark' }),
    publishKeeping: (dataId, text) => config.publishConfig(dataId, text),
  };
}
