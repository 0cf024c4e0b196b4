import { BlockList, isIP, isIPv6 } from 'node:net';

let ranges: BlockList | undefined;

/** Whether a host name or an IP address, with or without brackets, always means this machine. */
export function isLoopback(host: string): boolean {
  const bare = host.replace(/^\[(.*)\]$/, '$1');
  if (!isIP(bare)) return /^localhost\.?$/i.test(bare);
  if (!ranges) {
    ranges = new BlockList();
    ranges.addSubnet('127.0.0.0', 8);
    ranges.addAddress('::1', 'ipv6');
  }
  return ranges.check(bare, isIPv6(bare) ? 'ipv6' : 'ipv4');
}
