import binding from 'nacos-sdk-rust-binding-node';
import { anyOf, ofVersion1 } from '../support/instances.mjs';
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

export function openRequests() {
  const client = new binding.NacosConfigClient(options);
  return {
    get: (dataId) => client.getConfig(dataId, GROUP),
    publish: (dataId, text) => client.publishConfig(dataId, GROUP, text),
  };
}

export function openNaming() {
  const client = new binding.NacosNamingClient(options);
  // It has no filter by metadata.
  const selectFiltered = async (service) => ofVersion1(await client.selectInstances(service, GROUP));
  return {
    selectOne: (service) => client.selectOneHealthyInstance(service, GROUP),
    selectOneFiltered: async (service) => anyOf(await selectFiltered(service)),
    getAll: (service) => client.getAllInstances(service, GROUP),
    select: (service) => client.selectInstances(service, GROUP),
    selectFiltered,
    ask: (service) => client.getAllInstances(service, GROUP, null, false),
    // A listener may miss the first list, so that takes a read.
    async watch(service, listener) {
      await client.subscribe(service, GROUP, null, (_error, instances) => listener(instances));
      listener(await client.getAllInstances(service, GROUP));
    },
    register: (service, instance) => client.registerInstance(service, GROUP, instance),
    deregister: (service, instance) => client.deregisterInstance(service, GROUP, instance),
    registerMany: (service, instances) => client.batchRegisterInstance(service, GROUP, instances),
  };
}
