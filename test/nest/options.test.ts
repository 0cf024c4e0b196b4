import { homedir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, it } from '@jest/globals';
import { resolveSettings } from '../../lib/client/options/settings.js';

function refusalOf(options: object, env = {}) {
  try {
    resolveSettings(options, env);
  } catch (error: any) {
    expect(error.code).toBe('INVALID_OPTIONS');
    return error.message;
  }
  throw new Error('The options were accepted');
}

const addressesOf = ({ serverList }: any) => serverList.servers.map(({ host, port }: any) => `${host}:${port}`);

/** The settings without their functions, which are never equal. */
const dataOf = (...args: Parameters<typeof resolveSettings>) => ({
  ...resolveSettings(...args),
  builtInNames: undefined,
});

describe('options', () => {
  it('have the defaults of Nacos', () => {
    const settings = resolveSettings({}, {});
    expect(addressesOf(settings)).toEqual(['127.0.0.1:8848']);
    expect(settings).toMatchObject({
      namespace: 'public',
      connection: { transport: 'grpc', contextPath: '/nacos', grpcPortOffset: 1000 },
      intervals: { refreshMs: 30_000, reportMs: 15_000, pollMs: 180_000, failoverMs: 5000 },
      naming: { namespace: 'public', group: 'DEFAULT_GROUP', pushEmptyProtection: false, loadCacheAtStart: false },
    });
    expect(resolveSettings({ clusterConf: 'cluster.conf' }, {}).intervals.refreshMs).toBe(5000);
  });

  it.each([
    [{ serverAdr: 'a' }, /option serverAdr is unknown.*serverAddr/],
    [{ naming: { grup: 'a' } }, /option naming\.grup is unknown/],
    [{ config: { imports: [{ dataId: 'a', optinal: true }] } }, /option config\.imports\[0\]\.optinal is unknown/],
    [{ intervals: { pollMs: 0 } }, /option intervals\.pollMs must be a number/],
    [{ intervals: { pollMs: 2 ** 31 } }, /option intervals\.pollMs must be a number/],
    [{ intervals: { pollMs: Number.NaN } }, /option intervals\.pollMs must be a number/],
    [{ transport: 'udp' }, /option transport must be grpc or http/],
    [{ serverAddr: 'a:99999' }, /option serverAddr is wrong.*port/],
    [{ serverAddr: ' , ' }, /option serverAddr has no address/],
    [{ serverAddr: 'a:65000' }, /gRPC port of a:65000 would be 66000/],
    [{ namespace: 'a/b' }, /option namespace must be text with no control character/],
    [{ serverAddr: 'a', endpoint: 'b' }, /only one of the option serverAddr and the option endpoint/],
    [{ username: 'a' }, /username and password together/],
    [{ username: 'a', password: 'b', credentials: () => ({}) }, /only one of the option credentials/],
    [{ tls: { ca: '/etc/ca.pem' } }, /option tls\.ca must be the PEM text/],
    [{ cacheName: '../up' }, /option cacheName must be a folder name/],
    [{ contextPath: '/a/../b' }, /option contextPath must be a path/],
  ])('refuse %j by name', (options, message) => {
    expect(refusalOf(options)).toMatch(message);
  });

  it('never show a secret, in an error or when logged', () => {
    expect(refusalOf({ username: 'a', password: 987_654 })).not.toContain('987654');
    expect(refusalOf({ pasword: 'hunter2' })).not.toContain('hunter2');
    expect(refusalOf({ serverAddr: 'http://nacos:hun,ter2@host' })).not.toMatch(/hun|ter2/);
    expect(inspect(resolveSettings({ username: 'a', password: 'hunter2' }, {}), { depth: 9 })).not.toContain('hunter2');
  });

  it('give one cache folder to one cluster, however it is written', () => {
    const rootOf = (serverAddr: string) => resolveSettings({ serverAddr }, {}).cacheRoot;
    expect(rootOf('B:8848; a')).toBe(rootOf('http://a:8848/nacos,b'));
    expect(rootOf('a')).not.toBe(rootOf('b'));
    expect(resolveSettings({ cacheName: 'prod' }, {}).cacheRoot).toBe(join(homedir(), 'nacos', 'prod'));
  });
});

describe('variables', () => {
  const env = {
    NACOS_SERVER_ADDR: 'env:1',
    NACOS_NAMESPACE: 'blue',
    NACOS_USERNAME: 'user',
    NACOS_PASSWORD: ' pass ',
    NACOS_TRANSPORT: 'HTTP',
    NACOS_APP_NAME: 'orders',
    NACOS_PROFILES: 'dev, eu',
    NACOS_CACHE_DIR: 'false',
  };

  it('fill in what the options leave out', () => {
    const settings = resolveSettings({ namespace: undefined }, env);
    expect(addressesOf(settings)).toEqual(['env:1']);
    expect(settings).toMatchObject({ namespace: 'blue', appName: 'orders', profiles: ['dev', 'eu'] });
    expect(settings.cacheRoot).toBeUndefined();
    expect(settings.connection.transport).toBe('http');
    expect(settings.connection.credentials).toMatchObject({ username: 'user', password: ' pass ' });
  });

  it('mean the same from a CRLF env file', () => {
    const crlf = Object.fromEntries(Object.entries(env).map(([name, value]) => [name, `${value}\r`]));
    expect(dataOf({}, crlf)).toEqual(dataOf({}, env));
    expect(resolveSettings({}, crlf).connection.credentials).toMatchObject({ password: ' pass ' });
  });

  it('lose to options, also to another kind of address', () => {
    const settings = resolveSettings({ endpoint: 'lists', namespace: '' }, env);
    expect(settings.namespace).toBe('public');
    expect(settings.serverList).toEqual({ kind: 'endpoint', url: 'http://lists:8080/nacos/serverlist' });
  });

  it('count as unset when blank, and are ignored when Kubernetes made them', () => {
    const noise = { NACOS_SERVER_ADDR: ' ', NACOS_PORT: 'tcp://10.0.0.1:8848', NACOS_SERVICE_HOST: '10.0.0.1' };
    expect(dataOf({}, noise)).toEqual(dataOf({}, {}));
  });

  it('are named when wrong', () => {
    expect(refusalOf({}, { NACOS_TRANSPORT: 'udp' })).toMatch(/variable NACOS_TRANSPORT must be grpc or http/);
    expect(refusalOf({}, { NACOS_PROFILES: 'a/b' })).toMatch(/variable NACOS_PROFILES/);
  });

  it("fall back to Alibaba Cloud's last", () => {
    const cloud = { ALIBABA_ALIWARE_NAMESPACE: 'cloud', ALIBABA_ALIWARE_ENDPOINT_URL: 'lists' };
    expect(resolveSettings({}, cloud).serverList).toMatchObject({
      url: 'http://lists:8080/nacos/serverlist?namespace=cloud',
    });
    expect(dataOf({}, { ...cloud, ...env })).toEqual(dataOf({}, env));
  });

  it("do not send one cluster's password to a named module's other cluster", () => {
    expect(resolveSettings({ serverAddr: 'other' }, env, 'eu').connection.credentials).toEqual({});
    expect(resolveSettings({ namespace: 'green' }, env, 'eu').connection.credentials).toMatchObject({
      username: 'user',
    });
  });
});
