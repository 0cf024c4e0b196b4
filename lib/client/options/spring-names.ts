import type { BuiltInNames } from '../../config/values/built-in-names.js';
import { DEFAULT_GROUP } from '../../transport/protocol/names.js';
import { chooseAddress } from '../../registration/choose-address.js';
import type { RegistrationSettings } from '../../registration/registration.options.js';
import { addressOf, type Server } from '../../transport/server-list/server.js';
import type { CheckedOptions } from './nacos.options.js';

/**
 * Spring Cloud's properties that our options answer. A Spring app has them in its local file, and shared documents name
 * them in placeholders. `servers` is empty when the list comes from an address server or a file.
 */
export function buildSpringNames(
  { namespace, username, password, config, naming }: CheckedOptions,
  servers: readonly Server[],
  registration: RegistrationSettings,
): BuiltInNames {
  const ip = (): string => chooseAddress(registration, { nacosHosts: servers.map(({ host }) => host) }).ip;
  const connection = {
    'server-addr': servers.map(addressOf).join() || undefined,
    username,
    password,
  };
  const sections = {
    '': { ...connection, namespace },
    'config.': {
      ...connection,
      namespace,
      group: config.group ?? DEFAULT_GROUP,
      'file-extension': config.fileExtension ?? 'yaml',
    },
    'discovery.': {
      ...connection,
      namespace: naming.namespace ?? namespace,
      group: registration.group,
      'cluster-name': registration.cluster,
      service: registration.serviceName,
      port: registration.port?.toString(),
    },
  };
  const names = Object.entries(sections).flatMap(([section, values]) =>
    Object.entries(values).map(([name, value]) => [`spring.cloud.nacos.${section}${name}`, () => value] as const),
  );
  return { ...Object.fromEntries(names), 'spring.cloud.nacos.discovery.ip': ip, 'spring.cloud.client.ip-address': ip };
}
