import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { cleanup } from './cleanup.js';
import { reservePort } from './ports.js';

export type Side = 'http' | 'grpc';

const OFFSETS = { http: 0, grpc: 1000 };

const PIECES_PER_SECOND = 25;

interface Pipe {
  side: Side;
  client: Socket;
  upstream: Socket;
  silent: boolean;
}

/** Forwards both ports of a Nacos server on loopback, and breaks them on request. */
export class FaultProxy {
  /** How many connections each port has accepted. */
  readonly accepted = { http: 0, grpc: 0 };
  /** Bytes from clients to the server. */
  bytesSent = 0;
  /** Holds back each chunk from the server this long. */
  delayMs = 0;
  /** Lets the server's bytes through in small pieces, at this rate. */
  bytesPerSecond = Infinity;
  /** Keeps the server from learning that a client gave up a silent connection, as a dead network does. */
  hidesCloses = false;
  private stallPattern?: RegExp;
  private readonly listeners = new Map<Side, Server>();
  private readonly pipes = new Set<Pipe>();
  private silent = false;

  private constructor(
    readonly port: number,
    public targetPort: number,
  ) {}

  /** It closes with the test. */
  static async start(target: { port: number }) {
    const proxy = await FaultProxy.open(target);
    cleanup(() => proxy.refuse());
    return proxy;
  }

  static async open(target: { port: number }) {
    const proxy = new FaultProxy(await reservePort(), target.port);
    await proxy.restore();
    return proxy;
  }

  get serverAddr() {
    return `127.0.0.1:${this.port}`;
  }

  openConnections(side?: Side) {
    return this.select(side).length;
  }

  /** Drops the open connections. New ones work. */
  cut(side?: Side) {
    for (const pipe of this.select(side)) this.drop(pipe);
  }

  /** Drops the open connections and closes the port, as a dead server does. */
  async refuse(side?: Side) {
    const closing = [...this.listeners]
      .filter(([each]) => !side || each === side)
      .map(([each, listener]) => (this.listeners.delete(each), new Promise((done) => listener.close(done))));
    this.cut(side);
    await Promise.all(closing);
  }

  /** Accepts, and passes no byte either way. Connections made silent stay so after `restore`, unless it drops them. */
  silence() {
    this.silent = true;
    for (const pipe of this.pipes) pipe.silent = true;
  }

  /** Makes the next connection that sends this text silent, from that chunk on. */
  stallAt(pattern: RegExp | undefined) {
    this.stallPattern = pattern;
  }

  /** Leaves the bytes of the open connections unread until `restore`, as a stopped process does. None is lost. */
  pause() {
    for (const { client, upstream } of this.pipes) for (const socket of [client, upstream]) socket.pause();
  }

  get isPaused() {
    return [...this.pipes].some(({ client }) => client.isPaused());
  }

  /** Whether a client still holds one. */
  get hasSilentConnections() {
    return [...this.pipes].some(({ silent, client }) => silent && !client.destroyed);
  }

  get hasStalled() {
    return this.stallPattern === undefined;
  }

  /** Ends the server's direction of the open connections, and leaves the other open. */
  halfClose(side?: Side) {
    for (const pipe of this.select(side)) {
      pipe.silent = true;
      pipe.client.end();
    }
  }

  /** Resets the push stream of each gRPC connection, and leaves the socket alone. It is a client's second stream. */
  resetPushStreams() {
    const resetStream3 = Buffer.from([0, 0, 4, 3, 0, 0, 0, 0, 3, 0, 0, 0, 8]);
    for (const { client } of this.select('grpc')) client.write(resetStream3);
  }

  /** New connections work again. */
  async restore({ dropSilent = false } = {}) {
    this.silent = false;
    this.delayMs = 0;
    this.bytesPerSecond = Infinity;
    for (const { client, upstream } of this.pipes) for (const socket of [client, upstream]) socket.resume();
    if (dropSilent) for (const pipe of this.pipes) if (pipe.silent) this.drop(pipe);
    for (const side of ['http', 'grpc'] as const) {
      if (this.listeners.has(side)) continue;
      const listener = createServer({ noDelay: true, allowHalfOpen: true }, (client) => this.forward(side, client));
      await once(listener.listen(this.port + OFFSETS[side], '127.0.0.1'), 'listening');
      this.listeners.set(side, listener);
    }
  }

  private select(side?: Side) {
    return [...this.pipes].filter((pipe) => !side || pipe.side === side);
  }

  private forward(side: Side, client: Socket) {
    this.accepted[side]++;
    const upstream = connect({ host: '127.0.0.1', port: this.targetPort + OFFSETS[side], noDelay: true });
    const pipe = { side, client, upstream, silent: this.silent };
    this.pipes.add(pipe);
    let queue: Promise<unknown> = Promise.resolve();
    const toClient = (step: () => unknown) => {
      const due = this.delayMs > 0 && new Promise((done) => setTimeout(done, this.delayMs));
      queue = queue.then(() => due).then(() => (pipe.silent ? undefined : step()));
    };
    client.on('data', (chunk) => {
      if (!pipe.silent && this.stallPattern?.test(chunk.toString('latin1'))) {
        this.stallPattern = undefined;
        pipe.silent = true;
      }
      if (pipe.silent) return;
      this.bytesSent += chunk.length;
      upstream.write(chunk);
    });
    upstream.on('data', (chunk) => toClient(() => this.write(client, chunk)));
    upstream.on('close', () => toClient(() => client.end()));
    upstream.on('close', () => client.destroyed && this.drop(pipe));
    const isHidden = () => this.hidesCloses && pipe.silent && side === 'grpc' && !upstream.destroyed;
    for (const event of ['end', 'close']) client.on(event, () => (isHidden() ? client.destroy() : this.drop(pipe)));
    for (const socket of [client, upstream]) socket.on('error', () => {});
  }

  private async write(client: Socket, chunk: Buffer) {
    let rest = chunk;
    while (rest.length > this.bytesPerSecond / PIECES_PER_SECOND && !client.destroyed) {
      client.write(rest.subarray(0, this.bytesPerSecond / PIECES_PER_SECOND));
      rest = rest.subarray(this.bytesPerSecond / PIECES_PER_SECOND);
      await new Promise((done) => setTimeout(done, 1000 / PIECES_PER_SECOND));
    }
    client.write(rest);
  }

  private drop(pipe: Pipe) {
    this.pipes.delete(pipe);
    pipe.client.destroy();
    pipe.upstream.destroy();
  }
}

/** An address where both ports refuse. */
export async function deadAddress() {
  return `127.0.0.1:${await reservePort()}`;
}

export function portOf(server: Server) {
  return (server.address() as AddressInfo).port;
}
