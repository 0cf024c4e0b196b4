import { WireError } from '../../lib/transport/protocol/messages.js';

/** A request that the server refuses. The code is both the HTTP status and the gRPC `errorCode`. The message is that of Nacos. */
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

/** With the message format of Java's `NacosRuntimeException`. */
export function runtimeRefusal(code: number, message: string): Refusal {
  return new Refusal(code, `errCode: ${code}, errMsg: ${message} `);
}
