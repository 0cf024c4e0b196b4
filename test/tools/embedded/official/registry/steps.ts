import { expect } from '@jest/globals';
import { NAMESPACE, type Transcript } from '../transcript.js';

export const RECORDINGS_3 = 'test/fixtures/official-3.0.3';
export const MCP_NAMES = ['recorded', 'recorded-plain'];

const GROUP = 'DEFAULT_GROUP';
const ID = '0a1b2c3d-0000-8000-8000-00000000000a';
const patternOf = (name: string) => `${NAMESPACE}>>${GROUP}>>${name}`;
const watchOf = (name: string, fields = {}) => ({
  groupKeyPattern: patternOf(name),
  watchType: 'WATCH',
  receivedGroupKeys: [],
  initializing: true,
  ...fields,
});
const isFinish = (body: any) => body.syncType.startsWith('FINISH');

async function configPatterns(t: Transcript) {
  const client = await t.dial().setUp('config');
  const key = (dataId: string) => ({ dataId, group: GROUP, tenant: NAMESPACE });
  const watch = (name: string, body: object, options = {}) =>
    t.call(name, client, 'ConfigFuzzyWatchRequest', body, options);
  const synced = (name: string, matches?: (body: any) => boolean) =>
    t.push(name, client, 'ConfigFuzzyWatchSyncRequest', matches);
  const isStored = { until: (body: any) => body.resultCode === 200 };

  await t.call('publish', client, 'ConfigPublishRequest', { ...key('rule-a'), content: 'a' });
  await t.call('wait for the publish', client, 'ConfigQueryRequest', key('rule-a'), isStored);
  await watch('watch documents', watchOf('rule-*'));
  await synced('first documents');
  await synced('end of the first documents');
  await t.call('publish another', client, 'ConfigPublishRequest', { ...key('rule-b'), content: 'b' });
  await t.push('new document', client, 'ConfigFuzzyWatchChangeNotifyRequest');
  const receivedGroupKeys = ['rule-a', 'rule-gone'].map((dataId) => `${dataId}+${GROUP}+${NAMESPACE}`);
  await watch('compare documents', watchOf('rule-*', { receivedGroupKeys, initializing: false }));
  await synced('different documents');
  await watch('watch with a star inside', watchOf('rule*a'));
  await synced('no match for a star inside');
  for (const dataId of ['rule-a', 'rule-b']) {
    await t.call(`remove ${dataId}`, client, 'ConfigRemoveRequest', key(dataId));
    await t.push(`${dataId} is gone`, client, 'ConfigFuzzyWatchChangeNotifyRequest');
  }
  await watch('cancel the watch of documents', watchOf('rule-*', { watchType: 'CANCEL_WATCH' }));
  await watch('watch documents with one namespace', watchOf('rule-*'), { as: 'reader' });
  for (let count = 3; count <= 20; count++) await watch('watch as many as there is room for', watchOf(`n${count}*`));
  await watch('watch one pattern too many', watchOf('n21*'));
  await watch('watch a known pattern at the limit', watchOf('rule*a'));
  delete t.steps['wait for the publish'];
}

async function namingPatterns(t: Transcript) {
  const client = await t.dial().setUp('naming');
  const watch = (name: string, pattern: string, fields = {}, options = {}) =>
    t.call(name, client, 'NamingFuzzyWatchRequest', { ...watchOf(pattern, fields), namespace: NAMESPACE }, options);
  const write = (name: string, serviceName: string, type = 'registerInstance') => {
    const service = { namespace: NAMESPACE, groupName: GROUP, serviceName };
    return t.call(name, client, 'InstanceRequest', { ...service, type, instance: { ip: '127.0.0.1', port: 7001 } });
  };

  await write('register', 'shop-a');
  await watch('watch services', 'shop-*');
  await t.push('first services', client, 'NamingFuzzyWatchSyncRequest');
  await t.push('end of the first services', client, 'NamingFuzzyWatchSyncRequest', isFinish);
  await write('register another', 'shop-b');
  await t.push('new service', client, 'NamingFuzzyWatchChangeNotifyRequest');
  await write('deregister', 'shop-b', 'deregisterInstance');
  await t.push('empty service', client, 'NamingFuzzyWatchChangeNotifyRequest');
  await watch('send an unknown watch type', 'shop-*', { watchType: 'OTHER' });
  await watch('cancel the watch of services', 'shop-*', { watchType: 'CANCEL_WATCH' });
  for (let count = 1; count <= 500; count++) await write('register 500 services', `many-${count}`);
  await watch('watch 500 services', 'many-*');
}

export async function playPatterns(t: Transcript) {
  await t.logIn();
  await configPatterns(t);
  await namingPatterns(t);
  return t.steps;
}

export async function playMcp(t: Transcript) {
  await t.logIn();
  const client = await t.dial().setUp('ai');
  const [name, plain] = MCP_NAMES;
  const base = { namespaceId: NAMESPACE, mcpName: name };
  const query = (step: string, fields = {}, options = {}) =>
    t.call(step, client, 'QueryMcpServerRequest', { ...base, ...fields }, options);
  const release = (step: string, server = {}, fields = {}, options = {}) => {
    const serverSpecification = {
      id: ID,
      name,
      description: '库存',
      protocol: 'mcp-streamable',
      frontProtocol: 'mcp-streamable',
      versionDetail: { version: '1.0.0' },
      remoteServerConfig: { exportPath: '/mcp' },
      ...server,
    };
    const tool = { name: 'count', title: 'Count', description: 'Counts.', inputSchema: { type: 'object' } };
    const request = {
      ...base,
      serverSpecification,
      toolSpecification: { tools: [tool], toolsMeta: { count: { enabled: false } } },
      endpointSpecification: { type: 'REF', data: { namespaceId: NAMESPACE, groupName: GROUP, serviceName: 'tools' } },
    };
    return t.call(step, client, 'ReleaseMcpServerRequest', { ...request, ...fields }, options);
  };
  const endpoint = (step: string, fields = {}) => {
    const at = { address: '127.0.0.1', port: 7001, version: '1.0.0', type: 'registerEndpoint' };
    return t.call(step, client, 'McpServerEndpointRequest', { ...base, ...at, ...fields });
  };
  const has = (list: string, length: number) => ({
    until: (body: any) => body.mcpServerDetailInfo?.[list]?.length === length,
  });

  await query('query an unknown name');
  await query('query no name', { mcpName: '' });
  await query('query a name with a dot', { mcpName: 'a.b' });
  await query('query with one namespace', {}, { as: 'reader' });
  await endpoint('add an endpoint before the release');
  await release('release with no version', { versionDetail: {} });
  await release('release with a bad id', { id: 'not-a-uuid' });
  await release('release with one namespace', {}, {}, { as: 'reader' });
  expect(await release('release')).toMatchObject({ mcpId: ID });
  await query('query', {}, has('allVersions', 1));
  await release('release again');
  await release('release with another id', { id: ID.replace(/a$/, 'b') });
  await query('query an unknown version', { version: '9' });
  await endpoint('add an endpoint');
  await query('query with an endpoint', {}, has('backendEndpoints', 1));
  await endpoint('send an unknown endpoint type', { type: 'other' });
  await endpoint('remove the endpoint', { type: 'deregisterEndpoint' });
  await query('query with no endpoint', {}, has('backendEndpoints', 0));
  await release('release a version that is not the latest', { versionDetail: { version: '0.9.0' } });
  await query('query with no version', {}, has('allVersions', 2));
  await release('release the latest version', { id: null, versionDetail: { version: '2.0.0', is_latest: true } });
  await query('query an older version', { version: '1.0.0' }, has('allVersions', 3));
  const bare = { mcpName: plain, toolSpecification: null, endpointSpecification: null };
  await release('release with no tools or endpoint', { id: ID.replace(/a$/, 'c'), name: plain }, bare);
  await query('query that', { mcpName: plain }, has('allVersions', 1));
  return t.steps;
}
