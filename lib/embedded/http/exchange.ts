import type { IncomingMessage } from 'node:http';
import type { RequestCredentials } from '../accounts.js';
import { badRequest } from '../rejection.js';
import { plainAddress, type ClientInfo } from '../watchers.js';
import type { Form } from './form.js';

export interface Reply {
  readonly status?: number;
  readonly headers?: Record<string, string>;
  /** An object is sent as JSON. */
  readonly body: string | object;
}

/** By `METHOD /path`, below the context path. */
export type Routes = Record<string, (request: HttpRequest) => Reply | Promise<Reply>>;

export class HttpRequest {
  constructor(
    readonly message: IncomingMessage,
    private readonly params: readonly [query: Form, body: Form],
    /** Calls back when the reply has gone, or the client has. */
    readonly onEnd: (listener: () => void) => void,
  ) {}

  get credentials(): RequestCredentials {
    const bearer = /^Bearer (.+)/.exec(this.header('authorization') ?? '')?.[1];
    return {
      accessToken: bearer ?? this.optional('accessToken'),
      username: this.optional('username'),
      password: this.raw('password'),
    };
  }

  get client(): ClientInfo {
    const { remoteAddress, remotePort = 0 } = this.message.socket;
    return { ip: plainAddress(remoteAddress), port: remotePort, appName: this.header('client-appname') };
  }

  header(name: string): string | undefined {
    return this.message.headersDistinct[name]?.[0];
  }

  raw(name: string): string | undefined {
    return this.params[0].get(name) ?? this.params[1].get(name);
  }

  /** Trimmed; blank counts as absent. */
  optional(name: string): string | undefined {
    return this.raw(name)?.trim() || undefined;
  }

  required(name: string): string {
    const value = this.optional(name);
    if (value === undefined) throw badRequest(`Param '${name}' is required.`);
    return value;
  }

  number(name: string, fallback?: number): number {
    const value = Number(fallback === undefined ? this.required(name) : (this.optional(name) ?? fallback));
    if (!Number.isFinite(value)) throw badRequest(`Param '${name}' must be a number.`);
    return value;
  }

  flag(name: string, fallback: boolean): boolean {
    const value = this.optional(name);
    return value === undefined ? fallback : /^(true|t|yes|y|on)$/i.test(value);
  }
}
