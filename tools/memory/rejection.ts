import { WireError } from '../../lib/transport/protocol/messages.js';

/** A request that the server refuses. The code is both the HTTP status and the gRPC `errorCode`. The message is that of Nacos. */
export class Rejection extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** A rejection that Nacos makes in a filter, before any handler runs. Such replies have a shape of their own. */
export class FilterRejection extends Rejection {}

export function badRequest(message: string): Rejection {
  return new Rejection(WireError.badRequest, message);
}

/** With the message format of Java's `NacosRuntimeException`. */
export function runtimeRejection(code: number, message: string): Rejection {
  return new Rejection(code, `errCode: ${code}, errMsg: ${message} `);
}
