import { readFileSync } from 'node:fs';
import { md5Of } from '../../../../lib/transport/protocol/document.js';
import { NAMESPACE, type Steps, type Transcript } from './transcript.js';

export const V3_RECORDING = 'test/fixtures/official-3.0.3/v3-and-gray.json';

export function readV3Recording(): Steps {
  return JSON.parse(readFileSync(V3_RECORDING, 'utf8'));
}

const has = (words: string) => ({ until: (reply: unknown) => JSON.stringify(reply).includes(words) });

async function config(t: Transcript) {
  const key = { dataId: 'v3.yaml', groupName: 'DEFAULT_GROUP', namespaceId: NAMESPACE };
  const get = (name: string, options = {}, fields = {}) =>
    t.http(name, 'GET /v3/client/cs/config', { ...key, ...fields }, options);
  const publish = (name: string, fields: object, headers = {}) =>
    t.http(name, 'POST /v3/admin/cs/config', { ...key, type: 'yaml', ...fields }, { headers });
  const remove = (name: string, fields = {}) => t.http(name, 'DELETE /v3/admin/cs/config', { ...key, ...fields });
  const asCanary = { headers: { 'X-Forwarded-For': '127.0.0.9' } };

  await get('get a missing document');
  await t.http('get the details of a missing document', 'GET /v3/admin/cs/config', key);
  await publish('publish', { content: 'text: base' });
  await get('get', has('base'));
  await get('get as nobody', { as: 'nobody' });
  await get('get a bad data id', {}, { dataId: 'a b' });
  await publish('publish with a wrong MD5', { content: 'text: lost' }, { casMd5: md5Of('other') });
  await publish('publish a tag', { content: 'text: blue', tag: 'blue' });
  await publish('publish a beta', { content: 'text: canary' }, { betaIps: '127.0.0.8,127.0.0.9' });
  await get('get the beta', { ...asCanary, ...has('canary') });
  await get('get with a tag', { headers: { 'Vipserver-Tag': 'blue' } }, { tag: 'blue' });
  await remove('stop a long tag', { tag: 'tag_thirteen-long' });
  await remove('stop the tag', { tag: 'tag_blue' });
  await remove('stop the beta', { tag: 'beta' });
  await get('get after the beta', { ...asCanary, ...has('base') });
  await remove('stop the beta again', { tag: 'beta' });
  await remove('remove');
}

async function grayOverGrpc(t: Transcript) {
  const key = { dataId: 'gray.yaml', group: 'DEFAULT_GROUP', tenant: NAMESPACE };
  const labels = { source: 'sdk', module: 'config', 'app_Vipserver-Tag': 'blue:1' };
  const client = await t.dial().setUp('config', { abilityTable: {}, labels });
  const query = (name: string, options = {}, fields = {}) =>
    t.call(name, client, 'ConfigQueryRequest', { ...key, ...fields }, options);
  const publish = (name: string, content: string, rule = {}) =>
    t.call(name, client, 'ConfigPublishRequest', { ...key, content, additionMap: { type: 'yaml', ...rule } });
  const remove = (name: string, tag?: string) => t.call(name, client, 'ConfigRemoveRequest', { ...key, tag });
  const listen = (name: string, content: string) =>
    t.call(name, client, 'ConfigBatchListenRequest', {
      listen: true,
      configListenContexts: [{ ...key, md5: md5Of(content) }],
    });

  await publish('gRPC: publish the base', 'text: base');
  await query('gRPC: query before any variant', has('base'));
  await publish('gRPC: publish a tag', 'text: blue', { tag: 'blue:1' });
  await query('gRPC: query the tag', has('text: blue'));
  await query('gRPC: ask for an unknown tag', {}, { tag: 'green' });
  await listen('gRPC: listen with the MD5 of the base', 'text: base');
  await listen('gRPC: listen with the MD5 of the tag', 'text: blue');
  await publish('gRPC: publish a beta', 'text: canary', { betaIps: '127.0.0.1' });
  await query('gRPC: query the beta', has('canary'));
  await remove('gRPC: stop the beta', 'beta');
  await remove('gRPC: stop the tag', 'tag_blue:1');
  await query('gRPC: query after the variants', has('base'));
  await remove('gRPC: remove');
}

async function naming(t: Transcript) {
  const service = { namespaceId: NAMESPACE, groupName: 'SHOP', serviceName: 'v3-orders' };
  const instance = { ...service, ip: '127.0.0.1', port: 7001, clusterName: 'east' };
  const beat = (name: string) => t.http(name, 'POST /v3/client/ns/instance', { ...instance, heartBeat: true });
  const list = (name: string, fields = {}, options = {}) =>
    t.http(name, 'GET /v3/client/ns/instance/list', { ...service, ...fields }, options);

  await list('list an unknown service');
  await beat('beat for an unknown instance');
  await t.http('register', 'POST /v3/client/ns/instance', { ...instance, weight: 2, metadata: '{"a":"1"}' });
  await beat('beat');
  await list('list all clusters', { clusterName: ',' }, has('7001'));
  await list('list with no cluster');
  await t.http('deregister', 'DELETE /v3/client/ns/instance', instance);
}

/** The v3 HTTP API and gray releases, on a server whose v1 API is off. */
export async function playV3(t: Transcript) {
  await t.logIn({ admin: t.target.admin }, 'POST /v3/auth/user/login');
  await t.http('ask v1 for the status', 'GET /v1/ns/operator/metrics', {}, { as: 'nobody' });
  for (const state of ['liveness', 'readiness'])
    await t.http(`ask for ${state}`, `GET /v3/admin/core/state/${state}`, {}, { as: 'nobody' });
  for (const play of [config, grayOverGrpc, naming]) await play(t);
  return t.steps;
}
