import nacos from 'nacos';
import { GROUP, setup } from '../support/setup.mjs';

const { serverAddr, username, password } = setup;
const logger = { ...console, debug() {}, info() {} };

export function openConfig() {
  const client = new nacos.NacosConfigClient({ serverAddr, username, password });
  return (dataId, listener) => client.subscribe({ dataId, group: GROUP }, listener);
}

export async function openNaming() {
  const client = new nacos.NacosNamingClient({ logger, serverList: serverAddr, username, password });
  await client.ready();
  // It has no call that chooses one, and this is the least that a user can add. It ignores weights.
  return (service) => async () => {
    const instances = await client.selectInstances(service);
    return instances[Math.floor(Math.random() * instances.length)];
  };
}
