import { WireError } from '../protocol/messages.js';

/** The server's "no". Its code is both the HTTP status and the gRPC `errorCode`, and its words are those of Nacos. */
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

/** Worded as Java's `NacosRuntimeException` words itself. */
export function runtimeRejection(code: number, message: string): Rejection {
  return new Rejection(code, `errCode: ${code}, errMsg: ${message} `);
}
