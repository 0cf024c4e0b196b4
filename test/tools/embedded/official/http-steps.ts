import { setTimeout as delay } from 'node:timers/promises';
import { md5Of } from '../../../../lib/transport/protocol/document.js';
import { FIRST, SECOND } from './grpc-steps.js';
import { NAMESPACE, READER, type Transcript } from './transcript.js';

const key = { dataId: 'http.yaml', group: 'DEFAULT_GROUP', tenant: NAMESPACE };
const service = { namespaceId: NAMESPACE, serviceName: 'SHOP@@orders' };
const address = { ip: '127.0.0.1', port: 7001 };

async function server(t: Transcript) {
  const nobody = { as: 'nobody' };
  await t.http('log in', 'POST /v1/auth/users/login', t.target.admin, nobody);
  await t.http('log in as the reader', 'POST /v1/auth/login', READER, nobody);
  await t.http('log in with a wrong password', 'POST /v1/auth/users/login', { ...READER, password: 'wrong' }, nobody);
  await t.http(
    'log in as an unknown user',
    'POST /v1/auth/users/login',
    { username: 'no-such-user', password: 'x' },
    nobody,
  );
  await t.http('log in the 3.x way', 'POST /v3/auth/user/login', READER, nobody);
  await t.http('ask for the status', 'GET /v1/ns/operator/metrics', {}, nobody);
  await t.http('ask for the version', 'GET /v1/console/server/state', {}, nobody);
  await t.http('ask for an unknown path', 'GET /v1/nothing', {});
}

async function config(t: Transcript) {
  const get = (name: string, fields = {}, options = {}) =>
    t.http(name, 'GET /v1/cs/configs', { ...key, ...fields }, options);
  const publish = (name: string, fields = {}, options = {}) =>
    t.http(name, 'POST /v1/cs/configs', { ...key, content: FIRST, type: 'yaml', ...fields }, options);
  const remove = (name: string, fields = {}) => t.http(name, 'DELETE /v1/cs/configs', { ...key, ...fields });
  const poll = (name: string, fields: string[], { as = 'admin', hold = false } = {}) =>
    t.http(
      name,
      'POST /v1/cs/configs/listener',
      { 'Listening-Configs': fields.length > 0 ? `${fields.join('\u0002')}\u0001` : '', tenant: fields[3] ?? '' },
      { as, headers: { 'Long-Pulling-Timeout': '30000', ...(!hold && { 'Long-Pulling-Timeout-No-Hangup': 'true' }) } },
    );
  const entry = (md5: string) => [key.dataId, key.group, md5, NAMESPACE];

  await get('get a missing document');
  await publish('publish');
  await get('get', {}, { until: (text: string) => text === FIRST });
  await poll('poll with an old MD5', entry(''));
  await poll('poll with the current MD5', entry(md5Of(FIRST)));
  await publish('publish with a wrong MD5', { content: SECOND }, { headers: { casMd5: md5Of('other') } });
  const held = poll('poll until a change', entry(md5Of(FIRST)), { hold: true });
  await delay(200);
  await publish('publish with the right MD5', { content: SECOND }, { headers: { casMd5: md5Of(FIRST) } });
  await held;
  await get('get after the change', {}, { until: (text: string) => text === SECOND });
  await get('get with a password', READER, { as: 'nobody' });

  for (const as of ['nobody', 'a malformed token', 'a token of another key']) await get(`get as ${as}`, {}, { as });
  await get('get another group as the reader', { group: 'OTHER' }, { as: 'reader' });
  await publish('publish as the reader', {}, { as: 'reader' });
  await poll('poll as the reader', entry(''), { as: 'reader' });
  await get('get a bad data id', { dataId: 'a b' });
  await get('get a bad namespace', { tenant: 'a.b' });
  await get('get with a blank group', { group: '' });
  await publish('publish blank content', { content: ' ' });
  await poll('poll nothing', []);
  await poll('poll a bad data id', ['a b', key.group, '']);
  await remove('remove');
  await remove('remove a missing document');

  const sealed = { dataId: 'cipher-aes-nacos-nest-recording.json', tenant: '' };
  await publish('publish a data key', { ...sealed, content: '{}', type: 'json', encryptedDataKey: 'd3JhcHBlZA==' });
  await get('get a data key', sealed, { until: (text: string) => text === '{}' });
  await poll('poll in the default namespace', [sealed.dataId, key.group, '']);
  await remove('remove from the default namespace', sealed);
}

async function naming(t: Transcript) {
  const write =
    (call: string) =>
    (name: string, fields = {}, options = {}) =>
      t.http(name, call, { ...service, ...address, ...fields }, options);
  const [register, deregister, update] = ['POST', 'DELETE', 'PUT'].map((method) => write(`${method} /v1/ns/instance`));
  const beat = write('PUT /v1/ns/instance/beat');
  const list = (name: string, fields = {}, options = {}) =>
    t.http(name, 'GET /v1/ns/instance/list', { ...service, ...fields }, options);
  const showing = (pattern: RegExp) => ({ until: (text: string) => pattern.test(text) });

  await list('list an unknown service');
  await beat('send a light beat for an unknown instance');
  await register('register', { weight: 2.5, clusterName: 'east', metadata: '{"zone":"东"}' });
  await list('list', {}, showing(/7001/));
  await beat('send a light beat', { clusterName: 'east' });
  const described = {
    ...address,
    port: 7002,
    cluster: 'west',
    weight: 3,
    metadata: { 'preserved.heart.beat.interval': '4000' },
  };
  await beat('send a full beat for an unknown instance', { port: 7002, beat: JSON.stringify(described) });
  await list(
    'list a cluster by bare name',
    { serviceName: 'orders', groupName: 'SHOP', clusters: 'west' },
    showing(/7002/),
  );
  await t.http('list services', 'GET /v1/ns/service/list', {
    namespaceId: NAMESPACE,
    groupName: 'SHOP',
    pageNo: 1,
    pageSize: 10,
  });
  await t.http('list services without a page', 'GET /v1/ns/service/list', { namespaceId: NAMESPACE });
  await deregister('deregister in another cluster', { port: 7002 });
  await deregister('deregister', { clusterName: 'east' });
  await list('list after both have gone', {}, showing(/"hosts":\[\]/));
  await deregister('deregister nothing');

  const edited = { serviceName: 'EDITED@@orders' };
  await update('update an unknown service', { serviceName: 'EDITED@@nothing' });
  await register('register with pairs as metadata', { ...edited, weight: 0.001, metadata: 'zone=east,rev=1' });
  await update('update', { ...edited, weight: 7, metadata: '{"rev":"2"}' });
  await list('list after the update', edited, showing(/"rev":"2"/));
  await deregister('deregister the updated instance', edited);
  const light = { serviceName: 'EDITED@@light' };
  await register('register a tiny weight', { ...light, weight: 0.001 });
  await list('list a tiny weight', light, showing(/7001/));
  await deregister('deregister the tiny weight', light);

  await register('register as the reader', {}, { as: 'reader' });
  await list('list as nobody', {}, { as: 'nobody' });
  await register('register without an address', { ip: '' });
  await register('register a bad weight', { weight: 10_001 });
  await register('register a bad port', { port: 70_000 });
  await register('register a bad service name', { serviceName: 'a b' });
  await register('register a cluster with an underscore', { clusterName: 'a_b' });
  await register('register a persistent instance of an ephemeral service', { ephemeral: false });

  const persistent = { serviceName: 'LEDGERS@@database', port: 9, ephemeral: false, healthy: false };
  await register('register a persistent instance', persistent);
  await list('list a persistent service', { serviceName: persistent.serviceName }, showing(/"port":9/));
  await register('register an ephemeral instance of a persistent service', { ...persistent, ephemeral: true });
  await deregister('deregister a persistent instance', persistent);
}

export async function playHttp(t: Transcript) {
  await t.logIn();
  for (const part of [server, config, naming]) await part(t);
  return t.steps;
}
