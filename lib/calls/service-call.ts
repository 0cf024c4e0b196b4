import {
  AxiosError,
  type AxiosAdapter,
  type AxiosResponse,
  CanceledError,
  type InternalAxiosRequestConfig,
} from 'axios';
import { Stream } from 'node:stream';
import { quote } from '../common/log.js';
import { afterSocketPoll, withTimeout } from '../common/waiting.js';
import type { Balancer } from '../balancer/balancer.js';
import { hostOf, type Instance } from '../protocol/instance.js';
import type { RoutingOptions } from './call.options.js';
import { type Failure, failureOf, isSafeMethod, isUnavailable, type RetryBudget } from './retry-rules.js';
import { originOf, type ServiceUrl } from './service-url.js';

export interface CallPlan {
  readonly config: InternalAxiosRequestConfig;
  readonly url: ServiceUrl;
  readonly routing: RoutingOptions;
  readonly retries: number;
  readonly balancer: Balancer;
  readonly budget: RetryBudget;
  readonly send: AxiosAdapter;
}

/** One call by service name, through all its tries. */
export class ServiceCall {
  private readonly tried: Instance[] = [];
  private readonly deadline: number;
  private readonly isRepeatable: boolean;
  /** After a redirect, even a refused connection comes after the request was delivered. */
  private wasRedirected = false;

  constructor(private readonly plan: CallPlan) {
    const { config, routing } = plan;
    this.deadline = config.timeout ? performance.now() + Number(config.timeout) : Infinity;
    this.isRepeatable = routing.idempotent ?? isSafeMethod(config.method);
  }

  async run(): Promise<AxiosResponse> {
    const { balancer, budget, routing } = this.plan;
    if (!balancer.pool.isLoaded) await this.loadInstances();
    // A request written to a socket that the server has already closed could not be told from a lost reply.
    if (!this.isRepeatable) await afterSocketPoll();
    budget.earn();
    for (let instance = balancer.pick(routing.key); ;) {
      const end = balancer.track(instance);
      try {
        const response = await this.sendTo(instance);
        end(isUnavailable(response.status) ? 'failed' : 'ok');
        return response;
      } catch (caught) {
        const error = caught as AxiosError;
        const failure = failureOf(error);
        end(failure === 'local' ? 'ignored' : failure === 'answered' ? 'ok' : 'failed');
        const next = this.nextAfter(instance, failure);
        if (!next) throw error;
        (error.response?.data as Partial<NodeJS.ReadStream> | undefined)?.destroy?.();
        instance = next;
      }
    }
  }

  private async loadInstances(): Promise<void> {
    const { balancer, config, url } = this.plan;
    if (this.deadline === Infinity) return balancer.pool.load();
    await withTimeout(balancer.pool.load(), this.deadline - performance.now(), () => {
      const message = `timeout of ${config.timeout}ms exceeded while asking Nacos for ${quote(url.service)}`;
      throw new AxiosError(message, AxiosError.ECONNABORTED, config);
    });
  }

  /** Borrows the config, since a copy is slow. Interceptors send `error.config` again, so it must get its names back. */
  private async sendTo(instance: Instance): Promise<AxiosResponse> {
    const { config, url: target, send } = this.plan;
    // Older releases of axios send a request that was cancelled before it reached their adapter.
    if (config.signal?.aborted || config.cancelToken?.reason) throw new CanceledError();
    const { baseURL, url, timeout, timeoutErrorMessage, beforeRedirect } = config;
    const origin = originOf(instance, target);
    config.baseURL = undefined;
    config.url = origin + target.rest;
    config.timeout &&= Math.max(1, Math.ceil(this.deadline - performance.now()));
    config.timeoutErrorMessage ??= `timeout of ${timeout}ms exceeded`;
    config.beforeRedirect = (next, ...details) => {
      this.wasRedirected = true;
      // A service that redirects to its own name must not send us to DNS either.
      if (next.hostname === target.service.toLowerCase()) {
        const { protocol, host, port } = new URL(origin);
        Object.assign(next, { protocol, host, hostname: hostOf(instance), port });
      }
      beforeRedirect?.(next, ...details);
    };
    try {
      return await send(config);
    } finally {
      Object.assign(config, { baseURL, url, timeout, timeoutErrorMessage, beforeRedirect });
    }
  }

  private nextAfter(instance: Instance, failure: Failure): Instance | undefined {
    const { balancer, budget, config, retries, routing } = this.plan;
    const isUnsent = failure === 'unsent' && !this.wasRedirected;
    const mayHelp = failure === 'unsent' || failure === 'broken' || failure === 'unavailable';
    // The first try has used a stream up.
    if (!mayHelp || !(isUnsent || this.isRepeatable) || config.data instanceof Stream) return undefined;
    if (this.tried.push(instance) > retries || performance.now() >= this.deadline) return undefined;
    // With no other instance, a broken connection is worth a new one: it may only have been idle too long.
    const next = balancer.pickAnother(this.tried, routing.key) ?? (failure === 'broken' ? instance : undefined);
    // An unsent request has put no load on the service.
    return next && (isUnsent || budget.trySpend()) ? next : undefined;
  }
}
