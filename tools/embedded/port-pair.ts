import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import type { Server, Socket } from 'node:net';
import type { TlsOptions } from 'node:tls';
import { messageOf, NacosError } from '../../lib/common/nacos.error.js';
import { GRPC_PORT_OFFSET } from '../../lib/transport/protocol/payload.codec.js';
import type { EmbeddedTlsOptions } from './embedded.options.js';

const MAX_TRIES = 100;

export function toServerTlsOptions({ cert, key, ca }: EmbeddedTlsOptions): TlsOptions {
  return { cert, key, ca, requestCert: ca !== undefined, rejectUnauthorized: true };
}

/**
 * A port in an even thousand from 12000 to 30999. So it is nobody's gRPC port, and both ports lie below those that
 * the system hands out, one of which might otherwise be taken while a test has the server down for a restart.
 */
function randomPort(): number {
  return randomInt(6, 16) * 2 * GRPC_PORT_OFFSET + randomInt(GRPC_PORT_OFFSET);
}

/** The two listening sockets, and every socket that they accepted. */
export class PortPair {
  private readonly sockets = new Set<Socket>();

  constructor(
    private readonly http: Server,
    private readonly grpc: Server,
  ) {
    for (const server of [http, grpc]) {
      server.on('connection', (socket: Socket) => {
        this.sockets.add(socket);
        socket.once('close', () => this.sockets.delete(socket));
      });
    }
  }

  /** Gives the HTTP port. */
  async listen(host: string, wantedPort: number): Promise<number> {
    for (let tries = 1; ; tries++) {
      const port = wantedPort || randomPort();
      try {
        await once(this.grpc.listen({ host, port: port + GRPC_PORT_OFFSET, exclusive: true }), 'listening');
        await once(this.http.listen({ host, port, exclusive: true }), 'listening');
        return port;
      } catch (error) {
        await this.close();
        // Windows reserves ranges of ports, and refuses them with EACCES.
        const isTaken = ['EADDRINUSE', 'EACCES'].includes((error as NodeJS.ErrnoException).code ?? '');
        if (isTaken && wantedPort === 0 && tries < MAX_TRIES) continue;
        throw new NacosError(
          'INVALID_OPTIONS',
          `The embedded server needs the ports ${port} (HTTP) and ${port + GRPC_PORT_OFFSET} (gRPC): ${messageOf(error)}`,
        );
      }
    }
  }

  async close(): Promise<void> {
    const closed = [this.http, this.grpc].map((server) => new Promise((resolve) => server.close(resolve)));
    const sockets = Array.from(
      this.sockets,
      (socket) => new Promise((resolve) => socket.destroy().once('close', resolve)),
    );
    await Promise.all([...closed, ...sockets]);
  }
}
