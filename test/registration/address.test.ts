import { describe, expect, it } from '@jest/globals';
import { resolveSettings } from '../../lib/client/options/settings.js';
import { chooseAddress } from '../../lib/registration/choose-address.js';

// The addresses here are data. None is bound or dialled.
function host(addresses: Record<string, string>) {
  const entryOf = (cidr: string) => ({
    address: cidr.split('/')[0],
    cidr,
    internal: /^(127\.0\.0\.1|::1)\//.test(cidr),
  });
  const all = Object.entries({ lo: '127.0.0.1/8 ::1/128', ...addresses });
  return Object.fromEntries(all.map(([name, list]) => [name, list.split(' ').map(entryOf)]));
}

const interfaces = host({
  docker0: '172.17.0.1/16',
  tun0: '10.8.0.6/24',
  eth0: 'fe80::1/64 2001:db8::15/64 192.0.2.15/24',
});

describe('the address to register', () => {
  it('is that of the real network, and says what it passed over', () => {
    expect(chooseAddress({}, { interfaces, boundTo: '::' })).toEqual({
      ip: '192.0.2.15',
      reason: 'that of eth0, rather than tun0 (10.8.0.6), docker0 (172.17.0.1)',
    });
  });

  it.each([
    'br-0a1b2c3d4e5f',
    'veth12ab',
    'virbr0',
    'cni0',
    'flannel.1',
    'kube-ipvs0',
    'bridge100',
    'vmnet8',
    'podman0',
    'utun4',
    'wg0',
    'tailscale0',
    'ztabcdef',
    'ppp0',
    'vEthernet (WSL)',
    'VMware Network Adapter VMnet1',
    'VirtualBox Host-Only Network',
  ])('is not that of %s', (virtual) => {
    for (const real of [
      'enp3s0',
      'en0',
      'wlan0',
      'br0',
      'bond0',
      '以太网',
      'Local Area Connection',
      'vEthernet (External)',
    ]) {
      const both = host({ [virtual]: '10.0.0.1/24', [real]: '192.0.2.15/24' });
      expect(chooseAddress({}, { interfaces: both, nacosHosts: ['10.0.0.9'] }).ip).toBe('192.0.2.15');
    }
  });

  it('is on the network of Nacos where two are as likely', () => {
    const two = host({ eth0: '192.0.2.15/24', eth1: '198.51.100.7/24' });
    expect(chooseAddress({}, { interfaces: two, nacosHosts: ['nacos.test'] }).ip).toBe('192.0.2.15');
    expect(chooseAddress({}, { interfaces: two, nacosHosts: ['198.51.100.2'] }).ip).toBe('198.51.100.7');
  });

  it.each([
    [{ ip: 'stock.internal' }, '127.0.0.1', 'stock.internal'],
    [{ networkInterface: 'TUN0' }, '::', '10.8.0.6'],
    [{ subnet: '172.16.0.0/12' }, '0.0.0.0', '172.17.0.1'],
    [{ networkInterface: 'eth0', subnet: '2001:db8::/32' }, '::', '[2001:db8::15]'],
    [{ networkInterface: 'lo' }, '::', '127.0.0.1'],
    [{}, '127.0.0.1', '127.0.0.1'],
    [{}, '10.8.0.6', '10.8.0.6'],
    [{}, '::1', '[::1]'],
  ])('follows %j when bound to %s', (options, boundTo, ip) => {
    expect(chooseAddress(options, { interfaces, boundTo }).ip).toBe(ip);
  });

  it.each([
    [{ networkInterface: 'eth9' }, interfaces, 'on the interface "eth9"'],
    [{ subnet: '10.9.0.0/16' }, interfaces, 'in 10.9.0.0/16'],
    [{}, host({ eth0: '169.254.3.4/16 fe80::1/64' }), 'that other hosts can reach'],
    [{}, host({ eth0: '2001:db8::15/64' }), 'that other hosts can reach'],
  ])('is an error, never loopback, when nothing fits %j', (options, given, problem) => {
    expect(() => chooseAddress(options, { interfaces: given, boundTo: '0.0.0.0' })).toThrow(
      `no address ${problem}. It has lo (127.0.0.1)`,
    );
  });
});

describe('the options of registration', () => {
  const settingsOf = (naming: object, env = {}, name?: string) =>
    resolveSettings({ appName: 'stock', naming }, env, name).registration;
  const address = { NACOS_REGISTER_IP: ' 10.0.0.5\r\n', NACOS_REGISTER_PORT: '8080 \r' };

  it.each([
    [{}, { NACOS_REGISTER: ' TRUE\r\n', ...address }, { mode: 'auto', ip: '10.0.0.5', port: 8080 }],
    [{}, { NACOS_REGISTER: '' }, { mode: 'unset' }],
    [{}, address, { mode: 'manual', ip: '10.0.0.5' }],
    [{}, { NACOS_REGISTER: 'off', ...address }, { mode: 'off' }],
    [{ register: false }, { NACOS_REGISTER: '1' }, { mode: 'off' }],
    [{ register: true }, { NACOS_REGISTER: '0', ...address }, { mode: 'off' }],
    [{ register: { metadata: { zone: 'a' } } }, { NACOS_REGISTER: 'False\r\n' }, { mode: 'off' }],
    [{ register: { auto: false } }, { NACOS_REGISTER: 'no' }, { mode: 'off' }],
    [{ register: { auto: false } }, { NACOS_REGISTER: 'true' }, { mode: 'manual' }],
    [{ register: { port: 1 } }, address, { mode: 'auto', ip: '10.0.0.5', port: 1 }],
    [{ register: { subnet: '10.0.0.0/8' } }, address, { mode: 'auto', subnet: '10.0.0.0/8', port: 8080 }],
    [{}, {}, { drainMs: 8000, drainTimeoutMs: 25_000 }],
    [{}, { NACOS_DRAIN_MS: '0\r\n' }, { drainMs: 0, drainTimeoutMs: 25_000 }],
    [{ drainMs: 1 }, { NACOS_DRAIN_MS: '2' }, { drainMs: 1 }],
    [{ drainTimeoutMs: 45_000 }, {}, { drainMs: 8000 }],
    [{ drainMs: 40_000 }, {}, { drainTimeoutMs: 55_000 }],
    [{ drainTimeoutMs: 5000 }, {}, { drainMs: 2000 }],
  ])('read %j with %j', (naming, env, expected) => {
    expect(settingsOf(naming, env)).toMatchObject(expected);
  });

  it('switch a named module off, and shorten its drain, by the variables', () => {
    const env = { NACOS_REGISTER: 'false', NACOS_DRAIN_MS: '5' };
    expect(settingsOf({ register: true }, env, 'other')).toMatchObject({ mode: 'off', drainMs: 5 });
  });

  it('take no other variable in a named module', () => {
    const env = { NACOS_REGISTER: 'true', ...address };
    expect(settingsOf({}, env, 'other').mode).toBe('unset');
    expect(settingsOf({ register: true }, env, 'other')).not.toHaveProperty('ip');
  });

  it.each([
    [{}, { NACOS_REGISTER: 'maybe' }, 'The variable NACOS_REGISTER must be true or false'],
    [{ register: true }, { NACOS_REGISTER: '"false"' }, 'The variable NACOS_REGISTER must be true or false'],
    [{}, { NACOS_DRAIN_MS: '8s' }, 'The variable NACOS_DRAIN_MS must be a number'],
    [
      { register: true },
      { NACOS_REGISTER_PORT: 'tcp://10.0.0.1:80' },
      'The variable NACOS_REGISTER_PORT must be a number',
    ],
    [
      { register: true },
      { NACOS_REGISTER_IP: '10.0.0.5:8080' },
      'The variable NACOS_REGISTER_IP must be an IP address',
    ],
    [{ register: true }, { NACOS_REGISTER_IP: '10.0.0.256' }, 'must be an IP address'],
    [{ register: { ip: '0.0.0.0' } }, {}, 'naming.register.ip must be an address that callers can dial'],
    [{ register: { subnet: '10.0.0.0' } }, {}, 'naming.register.subnet must be a range'],
    [{ register: { ip: '10.0.0.5', subnet: '10.0.0.0/8' } }, {}, 'but not both'],
    [{ register: { servicename: 'x' } }, {}, 'naming.register.servicename is unknown'],
    [{ drainMs: 2000, drainTimeoutMs: 1000 }, {}, 'drainTimeoutMs must be at least naming.drainMs'],
  ])('refuse %j with %j', (naming, env, message) => {
    expect(() => settingsOf(naming, env)).toThrow(message);
  });

  it('need a name', () => {
    expect(() => resolveSettings({ naming: { register: true } }, {})).toThrow('Set appName');
  });
});
