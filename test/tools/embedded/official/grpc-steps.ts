import { md5Of } from '../../../../lib/transport/protocol/document.js';
import { NAMESPACE, type Transcript } from './transcript.js';

export const FIRST = 'title: 早安 🌅\r\nlimit: 1\n';
export const SECOND = 'limit: 2\n';

const key = { dataId: 'grpc.yaml', group: 'DEFAULT_GROUP', tenant: NAMESPACE };
const service = { namespace: NAMESPACE, groupName: 'DEFAULT_GROUP', serviceName: 'stock' };
const at = (port: number, fields = {}) => ({ ip: '127.0.0.1', port, ...fields });
const hasPorts =
  (...ports: number[]) =>
  (body: any) =>
    String(body.serviceInfo.hosts.map((host: any) => host.port).sort()) === String(ports);

async function handshake(t: Transcript) {
  const client = t.dial();
  const { connectionId } = await t.call('check the server', client, 'ServerCheckRequest', {}, { as: 'nobody' });
  await t.call('check health before the setup', client, 'HealthCheckRequest', {}, { as: 'nobody' });
  await t.call('query before the setup', client, 'ConfigQueryRequest', key);
  await client.setUp('config');
  await t.push('setup ack', client, 'SetupAckRequest');
  await t.call('check health', client, 'HealthCheckRequest', {}, { as: 'nobody' });
  await t.call('send an unknown type', client, 'NoSuchRequest', {});
  const registration = { ...service, type: 'registerInstance', instance: at(7001) };
  await t.call('register on a config connection', client, 'InstanceRequest', registration);
  await t.call('subscribe on a config connection', client, 'SubscribeServiceRequest', {
    ...service,
    subscribe: true,
    clusters: '',
  });
  await t.target.resetConnection(connectionId);
  await t.push('reset', client, 'ConnectResetRequest');
  // Last: Nacos 2.5.1 can close a connection even though it answered the probe.
  await t.push('probe', client, 'ClientDetectionRequest');
}

async function config(t: Transcript) {
  const client = await t.dial().setUp('config');
  const query = (name: string, fields = {}, options = {}) =>
    t.call(name, client, 'ConfigQueryRequest', { ...key, ...fields }, options);
  const publish = (name: string, fields = {}, options = {}) =>
    t.call(
      name,
      client,
      'ConfigPublishRequest',
      { ...key, content: FIRST, additionMap: { type: 'yaml' }, ...fields },
      options,
    );
  const remove = (name: string, fields = {}, options = {}) =>
    t.call(name, client, 'ConfigRemoveRequest', { ...key, ...fields }, options);
  const listen = (name: string, fields = {}, options = {}, on = true) =>
    t.call(
      name,
      client,
      'ConfigBatchListenRequest',
      { listen: on, configListenContexts: [{ ...key, md5: '', ...fields }] },
      options,
    );
  const found = { until: (body: any) => body.success };

  await query('query a missing document');
  await listen('listen to a missing document');
  await publish('publish');
  await t.push('document created', client, 'ConfigChangeNotifyRequest');
  await query('query', {}, found);
  await query('query an unknown tag', { tag: 'blue' });
  await listen('listen with an old MD5');
  await listen('listen with the current MD5', { md5: md5Of(FIRST) });
  await publish('publish with a wrong MD5', { content: SECOND, casMd5: md5Of('other') });
  await publish('publish with the right MD5', { content: SECOND, casMd5: md5Of(FIRST) });
  await t.push('document changed', client, 'ConfigChangeNotifyRequest');
  await query('query after the change', {}, { until: (body: any) => body.content === SECOND });

  for (const as of ['nobody', 'a malformed token', 'a token of another key']) await query(`query as ${as}`, {}, { as });
  await query('query as the reader', {}, { as: 'reader' });
  await query('query another group as the reader', { group: 'OTHER' }, { as: 'reader' });
  await listen('listen as the reader', {}, { as: 'reader' });
  await publish('publish as the reader', {}, { as: 'reader' });
  await remove('remove as the reader', {}, { as: 'reader' });

  await query('query a bad data id', { dataId: 'a b' });
  await query('query a long data id', { dataId: 'x'.repeat(257) });
  await query('query a bad group', { group: 'a/b' });
  await query('query a bad namespace', { tenant: 'a.b' });
  await query('query a bad data id as nobody', { dataId: 'a b' }, { as: 'nobody' });
  await listen('listen to a bad data id', { dataId: '配置' });
  await publish('publish a bad data id', { dataId: 'a b' });
  await publish('publish without a data id', { dataId: '' });
  await publish('publish without a group', { group: '' });
  await publish('publish blank content', { content: ' ' });
  await remove('remove without a group', { group: '' });

  await remove('remove');
  await t.push('document removed', client, 'ConfigChangeNotifyRequest');
  await listen('stop listening', {}, {}, false);
  await remove('remove a missing document');

  const sealed = { dataId: 'cipher-aes-nacos-nest-recording', tenant: '' };
  const additionMap = { type: 'no-such-type', encryptedDataKey: 'd3JhcHBlZA==' };
  await listen('listen in the default namespace', sealed);
  await publish('create with an MD5 and a data key', {
    ...sealed,
    content: 'c2VhbGVk',
    casMd5: md5Of('other'),
    additionMap,
  });
  await t.push('document created in the default namespace', client, 'ConfigChangeNotifyRequest');
  await query('query a data key, with the namespace spelt public', { ...sealed, tenant: 'public' }, found);
  await listen('listen with an old MD5 in the default namespace', sealed);
  await remove('remove from the default namespace', sealed);
}

async function naming(t: Transcript) {
  const client = await t.dial().setUp('naming');
  const write =
    (type: string, request = 'InstanceRequest') =>
    (name: string, instance: object, fields = {}, options = {}) =>
      t.call(name, client, request, { ...service, type, instance, ...fields }, options);
  const [register, deregister] = [write('registerInstance'), write('deregisterInstance')];
  const batch = (name: string, instances: object[]) =>
    t.call(name, client, 'BatchInstanceRequest', { ...service, type: 'batchRegisterInstance', instances });
  const subscribe = (name: string, fields = {}, options = {}) =>
    t.call(name, client, 'SubscribeServiceRequest', { ...service, subscribe: true, clusters: '', ...fields }, options);
  const query = (name: string, fields = {}, options = {}) =>
    t.call(
      name,
      client,
      'ServiceQueryRequest',
      { ...service, cluster: '', healthyOnly: false, udpPort: 0, ...fields },
      options,
    );
  const list = (name: string, fields = {}, options = {}) =>
    t.call(
      name,
      client,
      'ServiceListRequest',
      { ...service, serviceName: '', pageNo: 1, pageSize: 10, ...fields },
      options,
    );
  const pushed = (name: string, ...ports: number[]) =>
    t.push(name, client, 'NotifySubscriberRequest', hasPorts(...ports));

  await query('query an unknown service');
  await subscribe('subscribe to an unknown service');
  await pushed('first list');
  await register('register', at(7001, { weight: 2.5, clusterName: 'east', metadata: { zone: '东' } }));
  await pushed('list of one', 7001);
  await register('register a second instance', at(7002));
  await pushed('list after the second replaced the first', 7002);
  await batch('register a batch', [
    at(7003, { weight: 0, clusterName: 'east' }),
    at(7004, { healthy: false, metadata: { 'preserved.heart.beat.interval': '1000' } }),
    at(7005, { enabled: false }),
  ]);
  await pushed('list of a batch', 7003, 7004);
  await query('query a service');
  await query('query healthy instances', { healthyOnly: true });
  await query('query two clusters', { cluster: 'DEFAULT,west' });
  await query('query the empty namespace', { namespace: '', serviceName: 'nacos-nest-recording' });
  await subscribe('subscribe again');
  await deregister('deregister an address that is not in the batch', at(7009));
  await pushed('empty list');
  await deregister('deregister nothing', at(7009));
  await subscribe('unsubscribe', { subscribe: false });
  await batch('register an empty batch', []);

  await register('register as the reader', at(7001), {}, { as: 'reader' });
  await subscribe('subscribe as nobody', {}, { as: 'nobody' });
  await list('list services as nobody', {}, { as: 'nobody' });
  await register('register a bad service name', at(7001), { serviceName: 'a@@b' });
  await register('register without a service name', at(7001), { serviceName: '' });
  await register('register a bad address', at(7001, { ip: 'a b' }));
  await register('register a bad port', at(70_000));
  await register('register a cluster with an underscore', at(7001, { clusterName: 'a_b' }));
  await register('register too much metadata', at(7001, { metadata: { k: 'v'.repeat(1024) } }));
  await register(
    'register a beat slower than its timeout',
    at(7001, { metadata: { 'preserved.heart.beat.interval': '20000' } }),
  );
  await register('register with an unknown action', at(7001), { type: 'other' });
  await subscribe('subscribe without a group', { groupName: '' });

  // Nacos probes a persistent instance. One that starts unhealthy on a closed port stays as it is.
  const database = { groupName: 'STORES', serviceName: 'database' };
  const persistent = at(9, { ephemeral: false, healthy: false });
  const registerPersistent = write('registerInstance', 'PersistentInstanceRequest');
  await registerPersistent('register a persistent instance', persistent, database);
  await query('query a persistent service', database, { until: hasPorts(9) });
  await register('register an ephemeral instance of a persistent service', at(7001), database);
  await t.call('register a batch of a persistent service', client, 'BatchInstanceRequest', {
    ...service,
    ...database,
    type: 'batchRegisterInstance',
    instances: [at(7001), at(7002)],
  });
  await registerPersistent('register a persistent instance of an ephemeral service', persistent);
  await list('list services', { groupName: 'STORES' });
  await list('list services past the end', { groupName: 'STORES', pageNo: 2 });
  await write('deregisterInstance', 'PersistentInstanceRequest')(
    'deregister a persistent instance',
    persistent,
    database,
  );
}

export async function playGrpc(t: Transcript) {
  await t.logIn();
  for (const part of [handshake, config, naming]) await part(t);
  return t.steps;
}
