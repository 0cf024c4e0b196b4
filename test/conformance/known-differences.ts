const R_NACOS = /^r-nacos$/;
const BEFORE_2 = /^1\./;
const BEFORE_2_3 = /^(1|2\.[012])\./;

const differences = {
  /** Nacos 1.x has no gRPC, so the suite runs over HTTP alone. */
  'no such transport': [{ server: BEFORE_2, transport: 'grpc' }],
  /** The server would overwrite, so the client refuses to publish with `casMd5`. */
  'ignores casMd5': [{ server: R_NACOS }, { server: BEFORE_2_3, transport: 'http' }],
  /** A read does not give the document's type. */
  'tells no type': [{ server: R_NACOS, transport: 'http' }],
  /** Lookups leave out unhealthy instances. */
  'hides unhealthy instances': [{ server: R_NACOS, transport: 'grpc' }],
  /** Registering an address again does not change the metadata that it first had. */
  'keeps the first metadata': [{ server: R_NACOS, transport: 'grpc' }],
  /** The document could not be decrypted again, so the client refuses to publish it. */
  'drops encryptedDataKey': [{ server: R_NACOS }, { server: /^2\.0\./ }, { server: BEFORE_2_3, transport: 'http' }],
};

export type Difference = keyof typeof differences;

/** Where servers depart from official Nacos 2.5. The tests check the other behaviour there. */
export const KNOWN_DIFFERENCES: Record<Difference, { server: RegExp; transport?: string }[]> = differences;
