import binding from 'nacos-sdk-rust-binding-node';
import { GROUP, setup } from '../support/setup.mjs';

const { serverAddr, username, password } = setup;
const options = { serverAddr, namespace: '', username, password };

export function openConfig() {
  const client = new binding.NacosConfigClient(options);
  // A listener hears only of changes, so the first value takes a read.
  return async (dataId, listener) => {
    const content = await client.getConfig(dataId, GROUP);
    await client.addListener(dataId, GROUP, (_error, reply) => listener(reply.content));
    listener(content);
  };
}

export function openNaming() {
  const client = new binding.NacosNamingClient(options);
  return (service) => () => client.selectOneHealthyInstance(service, GROUP);
}
