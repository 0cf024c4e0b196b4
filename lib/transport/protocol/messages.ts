/** Values of `errorCode`. 300 has two meanings, told apart by the type of the reply. */
export const WireError = {
  serverStarting: 300,
  configNotFound: 300,
  connectionUnknown: 301,
  noHandler: 302,
  badRequest: 400,
  forbidden: 403,
  notFound: 404,
  conflict: 409,
  failed: 500,
  unreadable: 502,
  rateLimited: 503,
  noNamingClient: -401,
} as const;

const IRREGULAR_REPLY_TYPES = new Map([
  ['ConfigBatchListenRequest', 'ConfigChangeBatchListenResponse'],
  ['ServiceQueryRequest', 'QueryServiceResponse'],
  ['PersistentInstanceRequest', 'InstanceResponse'],
]);

/** The type of the reply to a request, or of the ack to a push. */
export function getReplyType(requestType: string): string {
  return IRREGULAR_REPLY_TYPES.get(requestType) ?? requestType.replace(/Request$/, 'Response');
}
