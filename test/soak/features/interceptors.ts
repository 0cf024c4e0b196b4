import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import { Get, Injectable, Param } from '@nestjs/common';
import {
  type CallInterceptor,
  type CallInterceptorFunction,
  type CallRequest,
  envelope,
  remote,
  ServiceCallError,
  ServiceClient,
} from '../../../lib/index.js';
import { cleanup } from '../../support/cleanup.js';
import { portOf } from '../../support/fault-proxy.js';
import { eventually } from '../../support/wait.js';
import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee, SETTLE_WITHIN_MS } from '../referee.js';
import type { Step } from '../steps.js';

const WALLET = 'wallet';
const CALLS_AT_ONCE = 5;
const ERROR_CODE = 4001;
/** How the service treats a call. `broken` and `503` ask for a retry and `401` for a new token, on the first try only. */
const PLANS = ['data', 'broken', 'error', '401', 'data as text', '503', 'error as text'] as const;

/** What the model knows of one call. */
interface Call {
  readonly id: number;
  readonly plan: (typeof PLANS)[number];
  readonly hasUser: boolean;
  /** The interceptors that have run for it, in order. */
  readonly passed: string[];
  /** The status of each try that reached the service, or 0 if the service broke it. */
  readonly statuses: number[];
}

/** As an app keeps the user of a request. */
const currentCall = new AsyncLocalStorage<Call>();

function buildToken({ id, hasUser }: Call, isRenewed: boolean) {
  return hasUser ? `Bearer ${isRenewed ? 'new' : 'old'}-${id}` : undefined;
}

@Injectable()
class Tokens {
  /** It takes a while, so that calls overtake each other. */
  async get(isRenewed: boolean) {
    await delay(currentCall.getStore()!.id % 3);
    return buildToken(currentCall.getStore()!, isRenewed);
  }
}

@Injectable()
class Auth implements CallInterceptor {
  constructor(private readonly tokens: Tokens) {}

  async intercept(request: CallRequest, next: Parameters<CallInterceptorFunction>[1]) {
    currentCall.getStore()!.passed.push('auth');
    const send = async (isRenewed: boolean) =>
      next({ ...request, headers: { ...request.headers, authorization: await this.tokens.get(isRenewed) } });
    const response = await send(false);
    return response.status === 401 ? send(true) : response;
  }
}

function note(name: string): CallInterceptorFunction {
  return (request, next) => {
    currentCall.getStore()!.passed.push(name);
    return next(request);
  };
}

class WalletFallback {
  balance() {
    return 'the fallback';
  }
}

@ServiceClient(WALLET, {
  interceptors: [note('outer'), envelope({ ok: 0 }), Auth, note('inner')],
  fallback: WalletFallback,
})
class WalletClient {
  @Get('balance/:id')
  balance(@Param('id') _id: number): Promise<unknown> {
    return remote();
  }
}

/** Calls with a token and an envelope, several at once. The service is its own, so that its failures eject no other. */
export class Interceptors implements Feature {
  readonly name = 'interceptors';
  readonly actions = {
    'call at once': (app: App, { choice }: Step) =>
      Promise.all(Array.from({ length: CALLS_AT_ONCE }, (_, n) => this.call(app, PLANS[(choice + n) % PLANS.length]))),
  };
  /** Those under way, by id. */
  private readonly calls = new Map<number, Call>();

  constructor(private readonly referee: Referee) {}

  setUp() {
    return { providers: [WalletClient, Auth, Tokens] };
  }

  async start(apps: readonly App[]) {
    for (const { naming } of apps.slice(0, 2)) {
      const server = createServer((request, response) => this.answer(request, response));
      await once(server.listen(0, '127.0.0.1'), 'listening');
      cleanup(() => server.close().closeAllConnections());
      await naming.registerInstance(WALLET, { ip: '127.0.0.1', port: portOf(server) });
    }
    await this.atRest(apps);
  }

  async atRest(apps: readonly App[]) {
    for (const app of apps) await eventually(() => this.call(app, 'data'), SETTLE_WITHIN_MS);
  }

  /** Gives whether the service had the last word. */
  private async call(app: App, plan: Call['plan']) {
    const id = ++this.referee.revision;
    const call: Call = { id, plan, hasUser: id % 4 > 0, passed: [], statuses: [] };
    this.calls.set(id, call);
    const outcome = await currentCall
      .run(call, () => app.nest.get(WalletClient).balance(id))
      .catch((error) => (error instanceof ServiceCallError ? { failed: error.body ?? error.code } : String(error)));
    this.calls.delete(id);

    const { passed, statuses } = call;
    const isAnswered = statuses.at(-1) === 200;
    const answer = plan.startsWith('error') ? { failed: buildBody(call) } : buildBody(call).data;
    const expectedPasses = ['outer', 'auth', 'inner', ...(statuses.includes(401) ? ['inner'] : [])];
    const subject = `${app.name}'s call ${id} (${plan}, with the statuses [${statuses.join()}])`;
    for (const line of [
      ...difference(`the outcome of ${subject}`, outcome, isAnswered ? answer : 'the fallback'),
      ...difference(`the list of interceptors of ${subject}`, passed, expectedPasses),
    ]) {
      this.referee.complain(line);
    }
    this.referee.count(isAnswered ? `envelopes with ${plan.startsWith('error') ? 'an error' : 'data'}` : 'fallbacks');
    if (statuses.length > 1) this.referee.count(plan === '401' ? 'tokens renewed' : 'retries inside interceptors');
    return isAnswered;
  }

  private answer({ url, headers, socket }: IncomingMessage, response: ServerResponse) {
    const call = this.calls.get(Number(url!.split('/').at(-1)));
    if (!call) {
      this.referee.complain(`${url} arrived after its call had ended`);
      return void response.writeHead(404).end();
    }
    const token = buildToken(call, call.statuses.includes(401));
    for (const line of difference(`the token of call ${call.id}`, headers.authorization, token)) {
      this.referee.complain(line);
    }
    const status = (call.statuses.length === 0 ? { broken: 0, 401: 401, 503: 503 }[call.plan] : undefined) ?? 200;
    call.statuses.push(status);
    if (status === 0) return void socket.destroy();
    response.writeHead(status, { 'content-type': call.plan.endsWith('text') ? 'text/plain' : 'application/json' });
    response.end(status === 200 ? JSON.stringify(buildBody(call)) : '{}');
  }
}

function buildBody({ id, plan }: Call) {
  return plan.startsWith('error') ? { code: ERROR_CODE, msg: `No wallet ${id}` } : { code: 0, data: { id } };
}
