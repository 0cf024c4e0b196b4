import { readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { eventually } from '../../../support/wait.js';
import { dial, http } from '../helpers.js';
import type { WireClient } from '../wire-client.js';

export const RECORDINGS = 'test/fixtures/official-2.5.1';
export const NAMESPACE = 'nacos-nest-recording';
/** May read `DEFAULT_GROUP` in `NAMESPACE`, and nothing else. */
export const READER = { username: 'nacos-nest-reader', password: 'reads-one-group' };
export const TOKEN_STAND_IN = 'recorded-token';

const RECORDED_HEADERS = ['content-type', 'content-md5', 'config-type', 'encrypted-data-key'];

/** By the name of the step. */
export type Steps = Record<string, { request?: any; reply?: any; push?: any }>;

interface StepOptions {
  as?: string;
  headers?: Record<string, string>;
  until?: (body: any) => boolean;
}

export interface Target {
  serverAddr: string;
  admin: { username: string; password: string };
  resetConnection(connectionId: string): unknown;
}

export function readRecording(transport: 'grpc' | 'http'): Steps {
  return JSON.parse(readFileSync(`${RECORDINGS}/${transport}.json`, 'utf8'));
}

/** Sends requests to a server and writes down what comes back. Tokens and passwords are left out. */
export class Transcript {
  readonly steps: Steps = {};
  private readonly tokens: Record<string, string> = { 'a malformed token': 'not-a-token' };

  constructor(readonly target: Target) {}

  async logIn(accounts: object = { admin: this.target.admin, reader: READER }, call = 'POST /v1/auth/users/login') {
    for (const [as, account] of Object.entries(accounts)) {
      this.tokens[as] = (await http(this.target, call, account)).json().accessToken;
    }
    this.tokens['a token of another key'] = this.tokens.admin.replace(/[^.]+$/, (signature) =>
      'A'.repeat(signature.length),
    );
  }

  dial() {
    return dial(this.target.serverAddr);
  }

  /** Nacos reads from caches that follow a write a little later, so a read repeats `until` it sees the write. */
  async call(
    name: string,
    client: WireClient,
    type: string,
    body: object,
    { as = 'admin', until = () => true }: StepOptions = {},
  ) {
    const headers: Record<string, string> = this.tokens[as] ? { accessToken: this.tokens[as] } : {};
    const reply = await repeat(
      () => client.call(type, body, headers),
      ({ body }) => until(body),
    );
    this.steps[name] = { request: { as, type, body }, reply };
    return reply.body;
  }

  /** Waits for a push, and forgets it and all before it. */
  async push(name: string, client: WireClient, type: string, matches: (body: any) => boolean = () => true) {
    const isWanted = (push: any) => push.type === type && matches(push.body);
    await eventually(() => client.pushes.some(isWanted), 40_000);
    this.steps[name] = { push: client.pushes.splice(0, client.pushes.findIndex(isWanted) + 1).at(-1) };
  }

  async http(
    name: string,
    call: string,
    params: object,
    { as = 'admin', headers = {}, until = () => true }: StepOptions = {},
  ) {
    const token = this.tokens[as] && { accessToken: this.tokens[as] };
    const response = await repeat(
      () => http(this.target, call, { ...params, ...token }, { headers }),
      ({ text }) => until(text),
    );
    const kept = [...response.headers].filter(([header]) => RECORDED_HEADERS.includes(header));
    this.steps[name] = {
      request: { as, call, params: { ...params, ...('password' in params && { password: '…' }) }, headers },
      reply: {
        status: response.status,
        headers: Object.fromEntries(kept),
        body: response.text.replace(/("accessToken":")[^"]+/, `$1${TOKEN_STAND_IN}`),
      },
    };
  }
}

/** Gives the last result even if it never fits, so that the comparison shows what came. */
async function repeat<T>(action: () => Promise<T>, isDone: (result: T) => boolean) {
  for (let tries = 1; ; tries++) {
    const result = await action();
    if (isDone(result) || tries === 100) return result;
    await delay(50);
  }
}
