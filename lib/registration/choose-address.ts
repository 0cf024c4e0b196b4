import { BlockList, isIP, isIPv6 } from 'node:net';
import os from 'node:os';
import { quote } from '../common/log.js';
import { isLoopback } from '../common/loopback.js';
import { NacosError } from '../common/nacos.error.js';
import { hostOf } from '../transport/protocol/instance.js';

export type AddressOptions = Partial<Record<'ip' | 'networkInterface' | 'subnet', string>>;

type InterfaceInfo = Pick<os.NetworkInterfaceInfo, 'address' | 'cidr' | 'internal'>;
type InterfaceAddress = InterfaceInfo & { readonly name: string };

export interface NetworkFacts {
  /** What `server.address().address` gives. */
  readonly boundTo?: string;
  /** Among equally likely interfaces, one on the same network as Nacos wins. */
  readonly nacosHosts?: readonly string[];
  /** Default: this host's. */
  readonly interfaces?: NodeJS.Dict<readonly InterfaceInfo[]>;
}

export interface ChosenAddress {
  /** An IPv6 address is in brackets, as Spring Cloud writes and expects it. */
  readonly ip: string;
  /** Completes "The address is …". */
  readonly reason: string;
}

export type OwnAddress = ChosenAddress & { readonly port: number };

/** Where the app takes calls. */
export interface BoundAddress {
  readonly address: string;
  readonly port: number;
  readonly secure: boolean;
  /** Set if gRPC is served on another port. */
  readonly grpcPort?: number;
}

const LINK_LOCAL = /^(?:169\.254\.|fe[89ab].:)/i;
const WILDCARD = /^(?:0\.0\.0\.0|[0:]*:[0:]*)$/;
const HOST_NAME = /^(?![\d.]+$)[\w-]+(?:\.[\w-]+)*\.?$/;
/** Networks that exist only inside this host. Plain `br0` and Proxmox's `vmbr0` carry its real address. */
const HOST_ONLY =
  /^(?:docker|br-[\da-f]{12}|bridge\d|veth(?!ernet)|virbr|vmnet|vmenet|vboxnet|vnic|lx[cd]br|incusbr|podman|cni|flannel|cali|cilium|weave|kube-|nodelocaldns|tunl|vxlan|dummy|awdl|llw|lo\b)|VMware|VirtualBox|^vEthernet \((?:WSL|Default Switch|Docker|nat)/i;
const TUNNEL = /^(?:u?tun|tap|wg|ppp|ipsec|zt|gpd|cscotun|nordlynx)|tailscale|zerotier|wireguard|vpn|warp/i;

/** The address that other hosts most likely reach this one at. It never falls back to loopback. */
export function chooseAddress(options: AddressOptions, facts: NetworkFacts = {}): ChosenAddress {
  const { ip, networkInterface, subnet } = options;
  const { boundTo, nacosHosts = [] } = facts;
  if (ip) return chosen(ip, 'the one given');
  const hasFilter = Boolean(networkInterface ?? subnet);
  if (!hasFilter && boundTo && !WILDCARD.test(boundTo)) return chosen(boundTo, 'the one that the app is bound to');

  const all = Object.entries(facts.interfaces ?? os.networkInterfaces()).flatMap(([name, addresses = []]) =>
    addresses.map(({ address, cidr, internal }) => ({ name, address, cidr, internal })),
  );
  const fits = ({ name, address, internal }: InterfaceAddress): boolean => {
    // A link-local IPv6 address is of no use without its zone, and 0.0.0.0 takes no IPv6.
    if (isIPv6(address) && (LINK_LOCAL.test(address) || boundTo === '0.0.0.0')) return false;
    if (!hasFilter) return !internal && !LINK_LOCAL.test(address);
    const isNamed = !networkInterface || name.toLowerCase() === networkInterface.toLowerCase();
    return isNamed && (!subnet || contains(subnet, address));
  };
  // Lower is better. The kind of interface counts most, then the IP version, then being on the network of Nacos.
  const rank = ({ name, address, cidr }: InterfaceAddress): number =>
    (HOST_ONLY.test(name) ? 8 : 0) +
    (TUNNEL.test(name) ? 4 : 0) +
    (isIPv6(address) ? 2 : 0) +
    (cidr && nacosHosts.some((host) => contains(cidr, host)) ? 0 : 1);
  const [best, ...others] = all.filter(fits).sort((a, b) => rank(a) - rank(b));
  if (!best) throw new NacosError('NO_ADDRESS', `${describeLack(options, all)} ${ADDRESS_ADVICE}`);
  const alternatives = list(others.filter(({ name }) => name !== best.name));
  return chosen(best.address, `that of ${best.name}${alternatives && `, rather than ${alternatives}`}`);
}

export function chooseOwnAddress(
  settings: AddressOptions & { readonly port?: number },
  bound: BoundAddress | undefined,
  nacosHosts: string[],
): OwnAddress {
  const port = settings.port ?? bound?.port;
  if (port === undefined) {
    const advice = 'Register after listen(), or set naming.register.port or NACOS_REGISTER_PORT.';
    throw new NacosError('NO_ADDRESS', `The app listens on no port. ${advice}`);
  }
  return { ...chooseAddress(settings, { boundTo: bound?.address, nacosHosts }), port };
}

/** Callers on other hosts would dial themselves. So loopback must be asked for, unless Nacos is on this host too. */
export function checkReachable({ ip }: ChosenAddress, options: AddressOptions, nacosHosts: readonly string[]): void {
  const isAskedFor = options.ip ?? options.networkInterface ?? options.subnet;
  if (isAskedFor || !isLoopback(ip) || nacosHosts.length === 0 || nacosHosts.some(isThisHost)) return;
  throw new NacosError(
    'NO_ADDRESS',
    `The app listens only on ${ip}, but Nacos is at ${nacosHosts[0]}. Call app.listen(port, '0.0.0.0'). ` +
      `If all callers run on this host, set NACOS_REGISTER_IP=${ip}.`,
  );
}

function isThisHost(host: string): boolean {
  if (isLoopback(host)) return true;
  return Object.values(os.networkInterfaces()).some((all) => all?.some(({ address }) => address === host));
}

export function ipProblem(ip: string): string | undefined {
  const host = hostOf({ ip });
  if (WILDCARD.test(host)) return 'must be an address that callers can dial, not a wildcard';
  return isIP(host) || (HOST_NAME.test(ip) && ip.length <= 128) ? undefined : 'must be an IP address or a host name';
}

export function parseSubnet(cidr: string): BlockList | undefined {
  const [, network = '', bits] = /^(.+)\/(\d{1,3})$/.exec(cidr) ?? [];
  if (!isIP(network) || Number(bits) > (isIPv6(network) ? 128 : 32)) return undefined;
  const range = new BlockList();
  range.addSubnet(network, Number(bits), detectFamily(network));
  return range;
}

function contains(cidr: string, address: string): boolean {
  return isIP(address) !== 0 && (parseSubnet(cidr)?.check(address, detectFamily(address)) ?? false);
}

function detectFamily(address: string): 'ipv4' | 'ipv6' {
  return isIPv6(address) ? 'ipv6' : 'ipv4';
}

function chosen(ip: string, reason: string): ChosenAddress {
  return { ip: isIPv6(ip) ? `[${ip}]` : ip, reason };
}

const MAX_LISTED = 8;

function list(candidates: readonly InterfaceAddress[]): string {
  const shown = candidates.slice(0, MAX_LISTED).map(({ name, address }) => `${name} (${address})`);
  return shown.join(', ') + (candidates.length > MAX_LISTED ? ` and ${candidates.length - MAX_LISTED} more` : '');
}

export const ADDRESS_ADVICE = 'Set NACOS_REGISTER_IP, or ip, networkInterface or subnet in naming.register.';

function describeLack({ networkInterface, subnet }: AddressOptions, all: readonly InterfaceAddress[]): string {
  const where = [networkInterface && `on the interface ${quote(networkInterface)}`, subnet && `in ${subnet}`];
  const wanted = where.filter(Boolean).join(' ') || 'that other hosts can reach';
  return `This host has no address ${wanted}. It has ${list(all) || 'none'}.`;
}
