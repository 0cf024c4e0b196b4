import { WireError } from '../protocol/messages.js';

/** The server's "no". Its code is both the HTTP status and the gRPC `errorCode`, and its words are those of Nacos. */
export class Refusal extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** A refusal that Nacos makes in a filter, before any handler runs. Such replies have a shape of their own. */
export class FilterRefusal extends Refusal {}

export function badRequest(message: string): Refusal {
  return new Refusal(WireError.badRequest, message);
}

/** Worded as Java's `NacosRuntimeException` words itself. */
export function runtimeRefusal(code: number, message: string): Refusal {
  return new Refusal(code, `errCode: ${code}, errMsg: ${message} `);
}
