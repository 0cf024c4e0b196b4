import { NacosError } from '../common/nacos.error.js';
import { authorityOf, type Instance } from '../protocol/instance.js';

export interface ServiceUrl {
  readonly service: string;
  /** `https://` asks for TLS whatever the instance's metadata says. */
  readonly secure: boolean;
  /** Path, query and fragment. */
  readonly rest: string;
}

const SERVICE_URL = /^(https?|lb):\/\/([^/?#]+)(.*)$/is;
const LONE_AT_SIGN = /(?<!@)@(?!@)/;

/** Not `new URL()`, which lower-cases the host. The errors do not show the URL, which can hold secrets. */
export function parseServiceUrl(url: string): ServiceUrl {
  const [, scheme = '', service, rest = ''] = SERVICE_URL.exec(url.trim()) ?? [];
  if (!service) throw new NacosError('INVALID_ARGUMENT', 'The URL must start with http://SERVICE or lb://SERVICE.');
  if (LONE_AT_SIGN.test(service)) {
    throw new NacosError('INVALID_ARGUMENT', 'The URL must have no user name or password. Use the auth option.');
  }
  return { service, secure: scheme.toLowerCase() === 'https', rest };
}

export function originOf(instance: Instance, { secure }: ServiceUrl): string {
  const usesTls = secure || instance.metadata.secure?.trim().toLowerCase() === 'true';
  return `${usesTls ? 'https' : 'http'}://${authorityOf(instance)}`;
}
