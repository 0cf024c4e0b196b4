import type { IncomingMessage } from 'node:http';
import type { Credentials } from '../accounts.js';
import { MAX_CONTENT_LENGTH } from '../documents.js';
import { badRequest, Refusal } from '../refusal.js';

/** The largest document, with every byte percent-encoded, and room for the other fields. */
export const MAX_BODY_BYTES = 3 * MAX_CONTENT_LENGTH + 64 * 1024;

export interface Reply {
  readonly status?: number;
  readonly headers?: Record<string, string>;
  /** An object is sent as JSON. */
  readonly body: string | object;
}

/** By `METHOD /path`, below the context path. */
export type Routes = Record<string, (request: Request) => Reply | Promise<Reply>>;

export class Request {
  constructor(
    readonly message: IncomingMessage,
    /** From the query, then from a form body. */
    private readonly params: readonly URLSearchParams[],
    /** Calls back when the reply has gone, or the client has. */
    readonly onEnd: (listener: () => void) => void,
  ) {}

  get credentials(): Credentials {
    const bearer = /^Bearer (.+)/.exec(this.header('authorization') ?? '')?.[1];
    return {
      accessToken: bearer ?? this.optional('accessToken'),
      username: this.optional('username'),
      password: this.raw('password'),
    };
  }

  header(name: string): string | undefined {
    return this.message.headersDistinct[name]?.[0];
  }

  raw(name: string): string | undefined {
    return this.params.find((params) => params.has(name))?.get(name) ?? undefined;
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

/** Refuses by the declared length before it reads, and otherwise as soon as the limit is passed. */
export async function readForm(message: IncomingMessage): Promise<URLSearchParams> {
  const checkSize = (bytes: number): void => {
    if (bytes > MAX_BODY_BYTES)
      throw new Refusal(413, `The request body is over the limit of ${MAX_BODY_BYTES} bytes.`);
  };
  checkSize(Number(message.headers['content-length']));
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of message.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    checkSize((size += chunk.length));
    chunks.push(chunk);
  }
  const isForm = /^application\/x-www-form-urlencoded/i.test(message.headers['content-type'] ?? '');
  return new URLSearchParams(isForm ? Buffer.concat(chunks).toString() : '');
}
