// Runs the official Node client. See drivers.ts for the lines that it reads and prints.
const { NacosConfigClient, NacosNamingClient } = require('nacos');
const { createInterface } = require('node:readline');

const group = 'DEFAULT_GROUP';
const print = (kind, value) => console.log(`driver: ${JSON.stringify([kind, value])}`);
let config;
let naming;

const verbs = {
  async connect({ serverAddr, ...options }) {
    config = new NacosConfigClient({ serverAddr, ...options });
    naming = new NacosNamingClient({ serverList: serverAddr, logger: console, ...options });
    await Promise.all([config.ready(), naming.ready()]);
  },
  get: (dataId) => config.getConfig(dataId, group),
  publish: (dataId, content) => config.publishSingle(dataId, group, content, { type: 'yaml' }),
  remove: (dataId) => config.remove(dataId, group),
  listen: (dataId) => void config.subscribe({ dataId, group }, (content) => print('content', content)),
  register: (service, instance) => naming.registerInstance(service, instance),
  deregister: (service, instance) => naming.deregisterInstance(service, instance),
  instances: (service) => naming.getAllInstances(service, group, '', false),
  // Given no clusters, this client follows DEFAULT alone.
  subscribe: (serviceName) =>
    naming.subscribe({ serviceName, clusters: 'DEFAULT,east' }, (hosts) => print('instances', hosts)),
};

createInterface({ input: process.stdin })
  .on('line', (line) => {
    const [verb, ...parameters] = JSON.parse(line);
    Promise.resolve(verbs[verb](...parameters)).then(
      (result) => print('result', result),
      (error) => print('error', String(error)),
    );
  })
  .on('close', () => process.exit(0));
