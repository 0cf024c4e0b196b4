import { parseObject } from '../../common/json.js';
import type { Instance } from '../../transport/protocol/instance.js';

/** Dubbo registers its port under the application's name, as Spring Cloud does with the port that serves HTTP. */
export function isDubboApplication({ metadata }: Instance): boolean {
  return 'dubbo.metadata.storage-type' in metadata;
}

/** A port with only Dubbo's classic protocol accepts an HTTP request, and never answers it. */
export function isClassicDubbo({ port, metadata }: Instance): boolean {
  // One interface's registration.
  if ('dubbo' in metadata) return metadata.protocol === 'dubbo';
  // An application's registration lists the protocols of all its ports, and one port may have several.
  const endpoints = Object.values(parseObject(metadata['dubbo.endpoints'] ?? '[]') ?? []) as ({
    port: number;
    protocol: string;
  } | null)[];
  const protocols = endpoints.filter((one) => one?.port === port).map((one) => one!.protocol);
  return protocols.length > 0 && protocols.every((protocol) => protocol === 'dubbo');
}
