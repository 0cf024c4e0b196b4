import { parse } from 'node:querystring';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { decodeBody } from '../../lib/calls/client/reply-body.js';
import { stringifyExactJson } from '../../lib/calls/http/exact-json.js';
import type { Message, Origin, Reply, Send } from '../../lib/common/http/sender.js';
import { messageOf } from '../../lib/common/nacos.error.js';
import { authorityOf } from '../../lib/transport/protocol/instance.js';

/** A call that the app has made, as the service would see it. */
export interface FakeRequest {
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  /** A name that occurs more than once has a list. */
  readonly query: Readonly<Record<string, string | string[] | undefined>>;
  /** With lower-case names. */
  readonly headers: Readonly<Record<string, string>>;
  /** Parsed if it is JSON. */
  // oxlint-disable-next-line typescript/no-explicit-any -- A test knows what it sent.
  readonly body: any;
  /** The `host:port` of the instance that was picked. */
  readonly instance: string;
}

/** Return a value to send it as JSON, or a `Response` for any other answer. A throw is a broken connection. */
export type FakeService = (request: FakeRequest) => unknown;

/** Takes the place of the network for one service. */
export function senderFor(service: FakeService): Send {
  return async (origin, message) => {
    try {
      const answer = await service(await toFakeRequest(origin, message));
      return await toReply(answer instanceof Response ? answer.clone() : toJsonResponse(answer), message);
    } catch (error) {
      throw Object.assign(new Error(messageOf(error), { cause: error }), { code: 'ECONNRESET' });
    }
  };
}

async function toFakeRequest({ host, port }: Origin, message: Message): Promise<FakeRequest> {
  const [path = '', ...query] = message.path.split('?');
  const headers = Object.fromEntries(
    Object.entries(message.headers).map(([name, value]) => [name.toLowerCase(), String(value)]),
  );
  const { body = Buffer.alloc(0) } = message;
  const bytes = Buffer.isBuffer(body) ? body : await buffer(body);
  return {
    method: message.method,
    path,
    query: { ...parse(query.join('?')) },
    headers,
    body: decodeBody(bytes, headers['content-type']),
    instance: authorityOf({ ip: host, port }),
  };
}

function toJsonResponse(value: unknown): Response {
  const headers = { 'content-type': 'application/json' };
  return value === undefined ? new Response() : new Response(stringifyExactJson(value), { headers });
}

async function toReply({ status, statusText, headers, body }: Response, { stream }: Message): Promise<Reply> {
  const content = body ? Readable.fromWeb(body) : Readable.from([]);
  return { status, statusText, headers: Object.fromEntries(headers), body: stream ? content : await buffer(content) };
}
