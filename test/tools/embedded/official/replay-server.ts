import { Server, ServerCredentials } from '@grpc/grpc-js';
import { createServer as createHttpServer, type ServerResponse } from 'node:http';
import { createServer } from 'node:net';
import { PortPair } from '../../../../tools/embedded/port-pair.js';
import type { Payload } from '../../../../lib/transport/protocol/payload.codec.js';
import { STREAM_METHOD, UNARY_METHOD } from '../../../support/grpc-methods.js';
import { cleanup } from '../../../support/cleanup.js';
import { eventually } from '../../../support/wait.js';
import { readRecording, type Steps } from './transcript.js';

const POLL = 'POST /v1/cs/configs/listener';

function kindOf({ type, call, body }: any) {
  return call ?? [type, body.type].filter(Boolean).join(' ');
}

/** A server with no logic: to each kind of request it gives the recorded reply that the test last chose. */
export class ReplayServer {
  serverAddr = '';
  /** Requests for which the test chose no reply. */
  readonly unexpected: string[] = [];
  /** What clients sent on their streams. */
  readonly streamed: Payload<any>[] = [];
  private readonly recordings: Record<'grpc' | 'http', Steps>;
  private readonly replies = new Map<string, Steps[string]['reply'][]>();
  private readonly streams = new Map<string, any>();
  private readonly heldPolls = new Set<ServerResponse>();

  /** `newerSteps` lie over those of Nacos 2.5.1. */
  constructor(
    private readonly transport: 'grpc' | 'http',
    newerSteps: Steps = {},
  ) {
    this.recordings = {
      grpc: { ...readRecording('grpc'), ...newerSteps },
      http: { ...readRecording('http'), ...newerSteps },
    };
  }

  async start() {
    const grpc = new Server();
    grpc.addService(
      { unary: UNARY_METHOD, stream: STREAM_METHOD },
      {
        unary: (call: any, respond: any) => respond(null, this.replyTo(kindOf(call.request)) ?? call.request),
        stream: (stream: any) => this.serveStream(stream),
      },
    );
    const injector = grpc.createConnectionInjector(ServerCredentials.createInsecure());
    const http = createHttpServer((request, response) => {
      const call = `${request.method} ${request.url!.replace(/^\/nacos|\?.*/g, '')}`;
      request.resume();
      if (call !== POLL || this.replies.has(POLL)) return send(response, this.replyTo(call));
      this.heldPolls.add(response.on('close', () => this.heldPolls.delete(response)));
    });
    const ports = new PortPair(
      http,
      createServer((socket) => injector.injectConnection(socket)),
    );
    cleanup(() => ports.close().then(() => grpc.forceShutdown()));
    this.serverAddr = `127.0.0.1:${await ports.listen('127.0.0.1', 0)}`;
    for (const name of ['check the server', 'check health', 'listen with the current MD5'])
      this.answerFrom('grpc', name);
    for (const name of [
      'log in',
      'log in the 3.x way',
      'ask for the status',
      'ask for the version',
      'send a light beat',
    ])
      this.answerFrom('http', name);
    return this;
  }

  /** Chooses the replies to one kind of request. They are given in turn, and the last one stays. */
  answer(...names: string[]) {
    this.answerFrom(this.transport, ...names);
  }

  answerFrom(transport: 'grpc' | 'http', ...names: string[]) {
    const steps = names.map((name) => this.recordings[transport][name]);
    this.replies.set(
      kindOf(steps.at(-1)!.request),
      steps.map(({ reply }) => reply),
    );
  }

  /** Sends a recorded push and gives its ack, or ends a held long poll with a recorded reply. */
  async push(name: string, module = 'config') {
    const { push, reply } = this.recordings[this.transport][name];
    if (reply) {
      await eventually(() => this.heldPolls.size > 0);
      for (const response of this.heldPolls) send(response, reply);
      return undefined;
    }
    (await eventually(() => this.streams.get(module) ?? false)).write(push);
    return eventually(() => this.streamed.find(({ body }) => body.requestId === push.body.requestId) ?? false);
  }

  private replyTo(kind: string) {
    const replies = this.replies.get(kind);
    if (!replies) this.unexpected.push(kind);
    return replies && (replies.length > 1 ? replies.shift() : replies[0]);
  }

  private serveStream(stream: any) {
    stream.on('error', () => {});
    stream.on('data', (message: Payload<any>) => {
      this.streamed.push(message);
      if (message.type !== 'ConnectionSetupRequest') return;
      this.streams.set(message.body.labels.module, stream);
      stream.write(this.recordings.grpc['setup ack'].push);
    });
  }
}

function send(response: ServerResponse, { status, headers, body } = { status: 501, headers: {}, body: '' }) {
  if (!response.headersSent) response.writeHead(status, headers).end(body);
}
