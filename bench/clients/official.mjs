import nacos from 'nacos';
import { anyOf, ofVersion1 } from '../support/instances.mjs';
import { GROUP, setup } from '../support/setup.mjs';

const { serverAddr, username, password } = setup;
const logger = { ...console, debug() {}, info() {}, warn() {}, error() {} };

export function openConfig() {
  const client = new nacos.NacosConfigClient({ serverAddr, username, password });
  return (dataId, listener) => client.subscribe({ dataId, group: GROUP }, listener);
}

export function openRequests() {
  const client = new nacos.NacosConfigClient({ serverAddr, username, password });
  return {
    get: (dataId) => client.getConfig(dataId, GROUP),
    publish: (dataId, text) => client.publishSingle(dataId, GROUP, text, { type: 'text' }),
  };
}

/** It only fetches the text: it neither parses nor watches it. */
export const boot = (dataIds) => Promise.all(dataIds.map(openRequests().get));

export async function openNaming() {
  const client = new nacos.NacosNamingClient({ logger, serverList: serverAddr, username, password });
  await client.ready();
  // It has no filter and no call that chooses one, and this is the least that a user can add. It ignores weights.
  return {
    selectOne: async (service) => anyOf(await client.selectInstances(service)),
    selectOneFiltered: async (service) => anyOf(ofVersion1(await client.selectInstances(service))),
    getAll: (service) => client.getAllInstances(service),
    select: (service) => client.selectInstances(service),
    selectFiltered: async (service) => ofVersion1(await client.selectInstances(service)),
    ask: (service) => client.getAllInstances(service, GROUP, '', false),
    watch: (service, listener) => client.subscribe(service, listener),
    register: (service, instance) => client.registerInstance(service, instance),
    deregister: (service, instance) => client.deregisterInstance(service, instance),
  };
}
