import { messageOf, NacosError } from '../common/nacos.error.js';
import { type Instance, parseServiceId, serviceId } from '../transport/protocol/instance.js';
import { checkName } from '../transport/protocol/names.js';
import { NO_PORT, parseServers } from '../transport/server-list/server.js';
import { buildInfo, normalize } from './instance-list.js';
import { checkInstance } from './instance-rules.js';
import type { FixedInstance, ServiceInfo } from './naming.options.js';

/** The lists of the option `naming.services`, by service id. */
export function fixedServicesOf(
  services: Readonly<Record<string, unknown>>,
  defaults: { readonly group: string; readonly cluster?: string },
): ReadonlyMap<string, ServiceInfo> {
  const lists = new Map<string, ServiceInfo>();
  for (const [service, given] of Object.entries(services).filter(([, each]) => each !== undefined)) {
    try {
      const { name, group } = parseServiceId(service, defaults.group);
      const id = serviceId({ name: checkName('service', name), group: checkName('group', group) });
      const listed = ([given].flat() as FixedInstance[]).flatMap((each) => instancesIn(each, defaults.cluster));
      lists.set(id, buildInfo(id, normalize(listed), 'fixed'));
    } catch (error) {
      throw new NacosError('INVALID_OPTIONS', `The option naming.services.${service} is wrong. ${messageOf(error)}`);
    }
  }
  return lists;
}

/** A text may come from a variable, and so have several addresses with commas between them. */
export function instancesIn(given: FixedInstance, cluster: string | undefined): Instance[] {
  if (typeof given !== 'string') return [checkInstance(given, cluster)];
  try {
    const servers = parseServers(given, NO_PORT);
    if (servers.length === 0 || servers.some(({ port }) => port === NO_PORT)) throw new Error('it must be host:port');
    if (servers.some(({ contextPath }) => contextPath)) throw new Error('it must be host:port, with no path');
    return servers.map(({ host, port, secure }) =>
      checkInstance({ ip: host, port, metadata: secure ? { secure: 'true' } : {} }, cluster),
    );
  } catch (error) {
    throw new NacosError('INVALID_ARGUMENT', `An instance is wrong: ${messageOf(error).replace(/\.$/, '')}.`);
  }
}
