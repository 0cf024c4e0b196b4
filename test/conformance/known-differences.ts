const R_NACOS = /^r-nacos$/;
const V3_ONLY = / without v1$/;
const BEFORE_2 = /^1\./;
const BEFORE_2_3 = /^(1|2\.[012])\./;
const BEFORE_3 = /^[12]\./;
const BEFORE_2_5 = /^(1|2\.[0-4])\./;
const DOUBLE = /^double$/;
const ANY = /./;

const differences = {
  /** Nacos 1.x has no gRPC, so the suite runs over HTTP alone. */
  'no such transport': [{ server: BEFORE_2, transport: 'grpc' }],
  /** The server would overwrite, so the client refuses to publish with `casMd5`. */
  'ignores casMd5': [{ server: R_NACOS }, { server: BEFORE_2_3, transport: 'http' }],
  /** It reports success for a `casMd5` that did not match. Publishes are read back, and elections refuse it. */
  'hides a lost casMd5': [{ server: /^2\.(?:[012]\.|3\.[01]\b)(?!.* on mysql)/ }],
  /** A write with `casMd5` leaves the data key as it was, so the client refuses one with a key. */
  'keeps the old data key': [{ server: /^2\.(?:[12]\.|3\.0)/ }],
  /** Its HTTP APIs give `cipher-aes-` documents decrypted, in the history too. */
  'decrypts by itself': [{ server: / with AES/ }],
  /** The history has no gray variants, and no type, description or tags. */
  'has a short history': [{ server: BEFORE_2_5 }],
  /** Nacos's schema for MySQL has three bytes for a character. */
  'takes no emoji': [{ server: / on mysql/ }],
  /** A read does not give the document's type. */
  'tells no type': [{ server: R_NACOS, transport: 'http' }],
  /** Lookups leave out unhealthy instances. */
  'hides unhealthy instances': [{ server: R_NACOS, transport: 'grpc' }],
  /** Registering an address again does not change the metadata that it first had. */
  'keeps the first metadata': [{ server: R_NACOS, transport: 'grpc' }],
  /** It misses a later answer over gRPC, since it keeps the first metadata, and a clean close over HTTP. */
  'keeps old acknowledgements': [{ server: R_NACOS }],
  /** The server would give a variant to every client, so the client refuses to publish or stop one. */
  'has no gray releases': [{ server: R_NACOS }],
  /** Nacos answers 500, because a cluster on embedded storage cannot read its own table of variants. */
  'fails at gray releases': [{ server: /^2\.5\.1 cluster(?! on)/ }],
  /** A client with a tag gets the base. The v3 HTTP API takes no tag, and gRPC takes it as a label only since 2.5. */
  'ignores tags': [
    { server: V3_ONLY, transport: 'http' },
    { server: /^2\.[0-4]\./, transport: 'grpc' },
  ],
  /** The v3 HTTP API has no listens, so the client polls, and the server does not list it as a listener. */
  'has no listens': [{ server: V3_ONLY, transport: 'http' }],
  /** Its HTTP API has no history, listeners or catalog of services, so those calls of `NacosAdmin` fail. */
  'has no admin API': [{ server: R_NACOS }],
  /** The document could not be decrypted again, so the client refuses to publish it. */
  'drops encryptedDataKey': [{ server: R_NACOS }, { server: /^2\.0\./ }, { server: BEFORE_2_3, transport: 'http' }],
  /** Names and metadata past the limits of Nacos 2.3 are taken. */
  'checks no names or sizes': [{ server: R_NACOS }, { server: BEFORE_2_3 }],
  /** The limit of ten for a document came with Nacos 2.5. */
  'has no limit on variants': [{ server: R_NACOS }, { server: BEFORE_2_5 }],
  /** These came with Nacos 3.0, and only gRPC has them. */
  'no watches by pattern': [{ server: R_NACOS }, { server: BEFORE_3 }, { server: ANY, transport: 'http' }],
  /** Clients can use it since Nacos 3.0.3, and only over gRPC. */
  'no MCP registry': [{ server: R_NACOS }, { server: /^([12]\.|3\.0\.[012]\b)/ }, { server: ANY, transport: 'http' }],
  /** The double ignores credentials and ciphers, and has no port for the command. */
  'has no login, cipher or port': [{ server: DOUBLE }],
  /** The double holds no timer. */
  'lets no lease run out': [{ server: DOUBLE }],
};

export type Difference = keyof typeof differences;

/** Where servers depart from official Nacos 2.5. docs/compatibility.md has the same table. */
export const KNOWN_DIFFERENCES: Record<Difference, { server: RegExp; transport?: string }[]> = differences;
