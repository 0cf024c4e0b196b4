import http, {
  type ClientRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type OutgoingHttpHeaders,
} from 'node:http';
import https from 'node:https';
import { finished, pipeline, type Readable, Transform } from 'node:stream';
import zlib from 'node:zlib';
import { type AgentSettings, createAgent } from './keep-alive-agent.js';

export interface Origin {
  readonly secure: boolean;
  /** An IPv6 address has no brackets here. */
  readonly host: string;
  readonly port: number;
}

/** What a request says, apart from where it goes. */
export interface Message {
  readonly method: string;
  /** With the query, already encoded. */
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: Buffer | Readable;
  /** Gives the reply when its headers arrive, with the body as a stream. */
  readonly stream?: boolean;
  /** A streamed reply fails when it has been silent for this long. */
  readonly idleMs?: number;
  /** `false` leaves a compressed reply as it is. */
  readonly decompress?: boolean;
  /** Takes a reply of status 101, whose body is then the socket. */
  readonly upgrade?: boolean;
  /** In place of the sender's own agents. */
  readonly httpAgent?: http.Agent;
  readonly httpsAgent?: http.Agent;
}

export interface Reply {
  readonly status: number;
  readonly statusText: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer | Readable;
  readonly request?: ClientRequest;
}

/** Lets the owner of a request stop it. An `AbortSignal` for each request would add a tenth to its cost. */
export interface Abortable {
  onAbort?: (reason: Error) => void;
  /** The latest request. Users of axios expect it on an error. */
  request?: ClientRequest;
}

/** One request and its reply, of any status. It follows no redirect. */
export type Send = (origin: Origin, message: Message, owner: Abortable) => Promise<Reply>;

/** Sends HTTP requests over connections that it keeps. It uses no proxy and none of the host's global agents. */
export class Sender {
  readonly httpAgent: http.Agent;
  readonly httpsAgent: http.Agent;

  constructor(settings: AgentSettings) {
    this.httpAgent = createAgent(http.Agent, settings);
    this.httpsAgent = createAgent(https.Agent, settings);
  }

  readonly send: Send = ({ secure, host, port }, message, owner) =>
    new Promise((resolve, reject) => {
      const { method, path, body } = message;
      const headers = prepareHeaders(message.headers);
      const agent = secure ? (message.httpsAgent ?? this.httpsAgent) : (message.httpAgent ?? this.httpAgent);
      // Looked up for each request, because tracing agents and test interceptors replace this function.
      const request = (secure ? https : http).request({ host, port, method, path, headers, agent });
      const fail = (error: Error): void => {
        reject(error);
        request.destroy();
      };
      owner.onAbort = fail;
      owner.request = request;
      request.on('error', (error) => reject(Object.assign(error, { reusedSocket: request.reusedSocket })));
      request.on('response', (response) => {
        const { statusCode: status = 0, statusMessage: statusText = '', headers: replyHeaders } = response;
        const content = message.decompress === false ? response : decompress(response, method);
        const give = (replyBody: Buffer | Readable): void =>
          resolve({ status, statusText, headers: replyHeaders, body: replyBody, request });
        if (!message.stream) return collect(content, give, fail);
        owner.onAbort = (reason) => content.destroy(reason);
        if (message.idleMs) failWhenSilent(request, content, message.idleMs);
        give(content);
      });
      if (message.upgrade) {
        request.on('upgrade', ({ headers: replyHeaders }, socket, head) => {
          socket.unshift(head);
          resolve({ status: 101, statusText: 'Switching Protocols', headers: replyHeaders, body: socket });
        });
      }
      if (!request.hasHeader('accept-encoding')) request.setHeader('Accept-Encoding', ACCEPTED_ENCODINGS);
      if (!body) request.end();
      else if (Buffer.isBuffer(body)) writeWhole(request, body);
      else upload(request, body, fail);
    });

  /** Ends the connections that are not in use. */
  dropIdleSockets(): void {
    for (const { freeSockets } of [this.httpAgent, this.httpsAgent]) {
      for (const socket of Object.values(freeSockets).flat()) socket?.destroy();
    }
  }

  close(): void {
    this.httpAgent.destroy();
    this.httpsAgent.destroy();
  }
}

export function parseOrigin({ protocol, hostname, port }: URL): Origin {
  const secure = protocol === 'https:';
  return { secure, host: hostname.replace(/^\[|\]$/g, ''), port: Number(port) || (secure ? 443 : 80) };
}

/** Leaves out what is `undefined`. The length comes last, since Node garbles a Content-Disposition that follows it. */
function prepareHeaders({ 'content-length': length, ...given }: OutgoingHttpHeaders): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  for (const name in given) if (given[name] !== undefined) headers[name] = given[name];
  if (length !== undefined) headers['content-length'] = length;
  return headers;
}

function collect(content: Readable, give: (body: Buffer) => void, fail: (error: Error) => void): void {
  const chunks: Buffer[] = [];
  content.on('data', (chunk: Buffer) => chunks.push(chunk));
  content.on('error', fail);
  content.on('end', () => give(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)));
}

export function failWhenSilent(request: ClientRequest, content: Readable, idleMs: number): void {
  request.setTimeout(idleMs, () => {
    // It has all arrived, and only waits for its reader.
    if ((content as Partial<IncomingMessage>).complete) return;
    content.destroy(Object.assign(new Error(`timeout of ${idleMs}ms exceeded`), { code: 'ECONNABORTED' }));
  });
}

// Node frames a body by itself only for some methods. Without framing, a server reads it as the next request.

function writeWhole(request: ClientRequest, body: Buffer): void {
  if (!request.hasHeader('transfer-encoding')) request.setHeader('Content-Length', body.length);
  // Not `end(body)`, which makes Node garble the bytes of a Content-Disposition.
  request.write(body);
  request.end();
}

function upload(request: ClientRequest, body: Readable, fail: (error: Error) => void): void {
  if (!request.hasHeader('content-length')) request.setHeader('Transfer-Encoding', 'chunked');
  finished(body, { writable: false }, (cause) => {
    if (cause) fail(Object.assign(new Error(cause.message, { cause }), { code: cause.code, isUploadFailure: true }));
  });
  // A request that is being served stays open, so that its caller can still be told of the failure.
  if (!('socket' in body)) request.on('close', () => body.destroy());
  body.pipe(request);
}

const ACCEPTED_ENCODINGS = 'gzip, deflate, br';

// These accept an empty body, which some servers send with a Content-Encoding.
const unzip = (): Transform => zlib.createUnzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH });
const unbrotli = (): Transform => zlib.createBrotliDecompress({ finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH });

const DECODERS = new Map<string, () => Transform[]>([
  ['gzip', () => [unzip()]],
  ['x-gzip', () => [unzip()]],
  ['deflate', () => [withZlibHeader(), unzip()]],
  ['br', () => [unbrotli()]],
]);

/** The plain content of a reply. The headers that describe the compressed form are removed. */
function decompress(response: IncomingMessage, method: string): Readable {
  const { headers, statusCode } = response;
  const encoding = headers['content-encoding'];
  if (!encoding || method === 'HEAD' || statusCode === 204 || statusCode === 304) return response;
  const decoders = DECODERS.get(encoding.toLowerCase())?.();
  if (!decoders) return response;
  delete headers['content-encoding'];
  delete headers['content-length'];
  // A failure reaches the reader through the last stream.
  pipeline([response, ...decoders], () => undefined);
  return decoders.at(-1)!;
}

const ZLIB_HEADER = Buffer.from([0x78, 0x9c]);

/** Some servers send `deflate` without the zlib header. */
function withZlibHeader(): Transform {
  let isFirst = true;
  return new Transform({
    transform(chunk: Buffer, _encoding, done): void {
      if (isFirst && chunk[0] !== ZLIB_HEADER[0]) this.push(ZLIB_HEADER);
      isFirst = false;
      done(null, chunk);
    },
  });
}
