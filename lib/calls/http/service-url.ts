import { NacosError } from '../../common/nacos.error.js';

export interface ServiceUrl {
  readonly service: string;
  /** `https://` asks for TLS whatever the instance's metadata says. */
  readonly secure: boolean;
  /** Path and query, encoded. */
  readonly path: string;
}

const SERVICE_URL = /^(https?|lb):\/\/([^/?#]+)(.*)$/is;
const LONE_AT_SIGN = /(?<!@)@(?!@)/;
/** A path that `URL` would leave as it is. */
const PLAIN_PATH = /^(?:\/[\w-]+)+$/;
const PORT = /:\d{1,5}$/;

/** Not `new URL()`, which lower-cases the host. The errors do not show the URL, which can hold secrets. */
export function parseServiceUrl(url: string): ServiceUrl {
  const [, scheme = '', service, rest = ''] = SERVICE_URL.exec(url.trim()) ?? [];
  if (!service) throw new NacosError('INVALID_ARGUMENT', 'The URL must start with http://SERVICE or lb://SERVICE.');
  if (service.includes('@') && LONE_AT_SIGN.test(service)) {
    throw new NacosError('INVALID_ARGUMENT', 'The URL must have no user name or password. Use the auth option.');
  }
  const path = PLAIN_PATH.test(rest) ? rest : pathWithQuery(new URL(`http://service${rest}`));
  return { service, secure: scheme.length === 'https'.length, path };
}

export function pathWithQuery({ pathname, search }: URL): string {
  return pathname + search;
}

/** `stock` for `stock:8080`, and for `stock` too. */
export function withoutPort(service: string): string {
  return service.includes(':') ? service.replace(PORT, '') : service;
}
