import type { Agent, ClientRequest, IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { finished, type Readable } from 'node:stream';
import { type AgentSettings, createAgent } from './keep-alive-agent.js';
import { nodeHttp } from './node-http.js';
import { ACCEPTED_ENCODINGS, collect, decompress, failWhenSilent } from './reply-stream.js';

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
  /** For a reply that is not streamed, after decompression. Default: none. */
  readonly maxBytes?: number;
  /** `false` leaves a compressed reply as it is. */
  readonly decompress?: boolean;
  /** Takes a reply of status 101, whose body is then the socket. */
  readonly upgrade?: boolean;
  /** In place of the sender's own. */
  readonly agents?: { readonly httpAgent?: Agent; readonly httpsAgent?: Agent };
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
  /** Never assign a function literal here: V8 takes it for long-lived, and keeps the whole request until a full collection. */
  onAbort?: (reason: Error) => void;
  /** The latest request. Users of axios expect it on an error. */
  request?: ClientRequest;
}

/** One request and its reply, of any status. It follows no redirect. */
export type Send = (origin: Origin, message: Message, owner: Abortable) => Promise<Reply>;

/** Sends HTTP requests over connections that it keeps. It uses no proxy and none of the host's global agents. */
export class Sender {
  readonly httpAgent: Agent;
  readonly httpsAgent: Agent;

  constructor(settings: AgentSettings) {
    this.httpAgent = createAgent(nodeHttp.Agent, settings);
    this.httpsAgent = createAgent(https.Agent, settings);
  }

  readonly send: Send = ({ secure, host, port }, message, owner) =>
    new Promise((resolve, reject) => {
      const { method, path, body, agents } = message;
      const headers = frameHeaders(message);
      const agent = secure ? (agents?.httpsAgent ?? this.httpsAgent) : (agents?.httpAgent ?? this.httpAgent);
      const options = { host, port, method, path, headers, agent };
      // Looked up for each request, because tracing agents and test interceptors replace this function.
      const request = (secure ? https : nodeHttp).request(options, (response) => {
        const { statusCode: status = 0, statusMessage: statusText = '' } = response;
        const raw = { status, statusText, headers: response.headers, body: response, request };
        readReply(raw, response, message, owner, resolve, fail);
      });
      const fail = (error: Error): void => {
        reject(error);
        request.destroy();
      };
      owner.onAbort = fail;
      owner.request = request;
      request.on('error', (error) => reject(Object.assign(error, { reusedSocket: request.reusedSocket })));
      if (message.upgrade) {
        request.on('upgrade', ({ headers: replyHeaders }, socket, head) => {
          socket.unshift(head);
          resolve({ status: 101, statusText: 'Switching Protocols', headers: replyHeaders, body: socket });
        });
      }
      if (body && !Buffer.isBuffer(body)) {
        request.on('close', watchUpload(body, headers, fail));
        return void body.pipe(request);
      }
      // Not `end(body)`, after which Node garbles a Content-Disposition.
      if (body) request.write(body);
      request.end();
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

/**
 * The headers that frame a body are our own. Those relayed from another request would make a server wait, or read the next
 * request as this one's body. Only a stream keeps its stated length, which `watchUpload` checks.
 */
export function frameHeaders({ headers: given, body, upgrade }: Message): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  let length = NaN;
  let trailer: OutgoingHttpHeaders[string];
  let acceptsEncoding = false;
  for (const name in given) {
    if (given[name] === undefined) continue;
    const lower = name.toLowerCase();
    acceptsEncoding ||= lower === 'accept-encoding';
    if (lower === 'content-length') length = Number(given[name]);
    else if (lower === 'trailer') trailer = given[name];
    else if (!FRAMING_HEADERS.has(lower) && (upgrade || lower !== 'upgrade')) headers[name] = given[name];
  }
  if (!acceptsEncoding) headers['accept-encoding'] = ACCEPTED_ENCODINGS;
  // Node frames a body by itself only for some methods. The length comes last: Node garbles a Content-Disposition after it.
  if (Buffer.isBuffer(body)) headers['content-length'] = body.length;
  else if (body && length >= 0) headers['content-length'] = length;
  else if (body) Object.assign(headers, { 'transfer-encoding': 'chunked' }, trailer && { trailer });
  return headers;
}

const FRAMING_HEADERS = new Set(['transfer-encoding', 'expect']);

/** Fails a request whose body fails, or is not of its stated length. Gives what frees the body once the request is over. */
export function watchUpload(body: Readable, headers: OutgoingHttpHeaders, fail: (error: Error) => void): () => void {
  const length = headers['content-length'] as number | undefined;
  const failLocally = (cause: NodeJS.ErrnoException): void =>
    fail(Object.assign(new Error(cause.message, { cause }), { code: cause.code, isUploadFailure: true }));
  finished(body, { writable: false }, (cause) => cause && failLocally(cause));
  if (length !== undefined) {
    let left = length;
    const refuse = (): void => failLocally(new Error(`The body does not have its Content-Length of ${length} bytes`));
    body.on('data', (chunk: Buffer | string) => (left -= Buffer.byteLength(chunk)) < 0 && refuse());
    body.on('end', () => left > 0 && refuse());
  }
  // A request that is being served stays open, so that its caller can still be told of the failure.
  return () => 'socket' in body || body.destroy();
}

/** Gives a reply as the message asks for it: decompressed, and whole or as a stream. `response` is the source of its body. */
export function readReply(
  raw: Reply & { readonly body: Readable },
  response: IncomingMessage,
  message: Message,
  owner: Abortable,
  give: (reply: Reply) => void,
  fail: (error: Error) => void,
): void {
  const { status, statusText, headers, request } = raw;
  const staysRaw = message.decompress === false || message.method === 'HEAD' || status === 304;
  const content = staysRaw ? raw.body : decompress(raw.body, headers['content-encoding']);
  // These describe the compressed form.
  if (content !== raw.body) for (const name of ['content-encoding', 'content-length']) delete headers[name];
  const giveBody = (body: Buffer | Readable): void => give({ status, statusText, headers, body, request });
  if (!message.stream) return collect(content, message.maxBytes ?? Infinity, giveBody, fail);
  // It may fail before it has a reader, who then finds it destroyed.
  content.on('error', () => undefined);
  owner.onAbort = content.destroy.bind(content);
  if (message.idleMs) failWhenSilent(response, content, message.idleMs);
  giveBody(content);
}
