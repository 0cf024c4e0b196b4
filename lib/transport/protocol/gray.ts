// A document has a base, and may have variants that the server gives to some clients in its place.

/** A beta goes to the clients at some addresses, and a tagged variant to the clients that have the tag. */
export type DocumentVariant = 'beta' | `tag:${string}`;

/** Who gets a variant. */
export type GrayRule =
  | { readonly betaIps: readonly string[]; readonly tag?: undefined }
  | { readonly tag: string; readonly betaIps?: undefined };

/** What a client says of itself, for gray rules to match on. */
export interface GrayIdentity {
  /** Without it, the server takes the address of the socket. */
  readonly clientIp?: string;
  readonly tag?: string;
  readonly labels?: Readonly<Record<string, string>>;
}

/** The name of the HTTP header, and of the label, that carries a client's tag. */
export const TAG_NAME = 'Vipserver-Tag';
/** Gray rules see only the labels of a connection that start with this. */
export const LABEL_PREFIX = 'app_';

/** The labels for the setup of a gRPC connection. */
export function toGrayLabels({ labels, tag }: GrayIdentity = {}): Record<string, string> {
  const all = { ...labels, ...(tag && { [TAG_NAME]: tag }) };
  return Object.fromEntries(Object.entries(all).map(([name, value]) => [LABEL_PREFIX + name, value]));
}

export function variantOf({ tag }: { readonly tag?: string }): DocumentVariant {
  return tag === undefined ? 'beta' : `tag:${tag}`;
}

export function tagOf(variant: DocumentVariant | undefined): string | undefined {
  return variant?.startsWith('tag:') ? variant.slice('tag:'.length) : undefined;
}

/** Reads the marks on the server's reply, in which a tag is URL-encoded. */
export function variantInReply(isBeta: unknown, tag: unknown): DocumentVariant | undefined {
  if (isBeta === true || isBeta === 'true') return 'beta';
  return typeof tag === 'string' && tag !== '' ? `tag:${new URLSearchParams(`tag=${tag}`).get('tag')}` : undefined;
}

/** What Nacos 2.5 and later store a variant under, and remove it by. */
export function toGrayName(variant: DocumentVariant): string {
  return variant.replace(':', '_');
}

export function parseGrayName(name = ''): DocumentVariant | undefined {
  return name === 'beta' || name.startsWith('tag_') ? (name.replace('_', ':') as DocumentVariant) : undefined;
}

export function describeVariant(variant: DocumentVariant): string {
  return variant === 'beta' ? 'the beta' : `the variant for the tag ${tagOf(variant)}`;
}
