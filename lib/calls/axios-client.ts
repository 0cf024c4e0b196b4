import { HttpService } from '@nestjs/axios';
import axios, { Axios, type AxiosInstance, type AxiosResponse, type InternalAxiosRequestConfig } from 'axios';
import http from 'node:http';
import https from 'node:https';
import { defer, finalize, type Observable, tap } from 'rxjs';
import { checkOptions } from '../balancer/balancer.options.js';
import type { NamingService } from '../naming/naming.service.js';
import { type CallOptions, type NacosRequestConfig, type RoutingOptions, routingSchema } from './call.options.js';
import { createAgent } from '../transport/sender/keep-alive-agent.js';
import { RetryBudget } from './retry-rules.js';
import { ServiceCall } from './service-call.js';
import { parseServiceUrl } from './service-url.js';

/** What makes axios read and write JSON. Its other defaults are the host's, and may hold its credentials. */
const KEPT_DEFAULTS = new Set(['transformRequest', 'transformResponse', 'transitional', 'validateStatus', 'env']);

/** An axios instance whose adapter turns service names into instances, so that interceptors run once a call. */
export class AxiosClient {
  readonly axios: AxiosInstance = axios.create();
  private readonly service = new HttpService(this.axios);
  private readonly send = axios.getAdapter('http');
  private readonly agents: readonly http.Agent[];
  /** By service pool, so that a budget goes when its service is let go. */
  private readonly budgets = new WeakMap<object, RetryBudget>();

  constructor(
    private readonly naming: NamingService,
    private readonly settings: Required<CallOptions>,
  ) {
    this.agents = [createAgent(http.Agent, settings), createAgent(https.Agent, settings)];
    const { defaults } = this.axios;
    for (const key of Object.keys(defaults)) if (!KEPT_DEFAULTS.has(key)) Reflect.deleteProperty(defaults, key);
    const byMethod = { get: {}, head: {}, delete: {}, post: {}, put: {}, patch: {} };
    Object.assign(defaults, {
      adapter: (config: InternalAxiosRequestConfig) => this.call(config),
      headers: { common: { Accept: 'application/json, text/plain, */*' }, ...byMethod },
      httpAgent: this.agents[0],
      httpsAgent: this.agents[1],
      proxy: false,
      timeout: settings.timeoutMs,
      maxBodyLength: -1,
      maxContentLength: -1,
    });
  }

  request<T>(config: NacosRequestConfig): Observable<AxiosResponse<T>> {
    if (config.responseType !== 'stream' || config.cancelToken) return this.service.request<T>(config);
    // `HttpService` never aborts a request for a stream. Until the stream is handed over, nobody else can.
    return defer(() => {
      const source = axios.CancelToken.source();
      let isHandedOver = false;
      const handOver = (): void => void (isHandedOver = true);
      return this.service.request<T>({ ...config, cancelToken: source.token }).pipe(
        tap({ next: handOver, error: handOver }),
        finalize(() => isHandedOver || source.cancel()),
      );
    });
  }

  close(): void {
    for (const agent of this.agents) agent.destroy();
  }

  private async call(config: InternalAxiosRequestConfig & NacosRequestConfig): Promise<AxiosResponse> {
    const url = parseServiceUrl(fullUrlOf(config));
    const routing: RoutingOptions = config.nacos ? checkOptions(routingSchema, config.nacos, 'The nacos option') : {};
    const balancer = this.naming.openBalancer(url.service, routing);
    try {
      let budget = this.budgets.get(balancer.pool);
      if (!budget) this.budgets.set(balancer.pool, (budget = new RetryBudget()));
      const { retries = this.settings.retries } = routing;
      return await new ServiceCall({ config, url, routing, retries, balancer, budget, send: this.send }).run();
    } finally {
      balancer.close();
    }
  }
}

function fullUrlOf({ baseURL, url = '', allowAbsoluteUrls }: InternalAxiosRequestConfig): string {
  if (!baseURL) return String(url);
  // Axios would refuse the scheme.
  const asHttp = (text: string): string => text.replace(/^lb:/i, 'http:');
  return new Axios({}).getUri({ baseURL: asHttp(baseURL), url: asHttp(url), allowAbsoluteUrls });
}
