import type { AxiosInstance, AxiosResponse } from 'axios';
import { defer, mergeMap, type Observable } from 'rxjs';
import type { CallSettings } from '../discovery/balancer/call.options.js';
import type { NamingService } from '../discovery/naming.service.js';
import type { AxiosClient } from './axios/adapter.js';
import { fetchFromService, type ServiceFetch } from './http/service-fetch.js';
import { type CallTransport, ServiceHttp } from './http/service-http.js';
import type { NacosRequestConfig, ProxyRouter, ServiceProxy } from './routing.options.js';
import { createProxy } from './gateway/service-proxy.js';

/* oxlint-disable typescript/no-explicit-any -- The defaults of `HttpService`, so that code moves over unchanged. */

type AxiosReply<T> = Observable<AxiosResponse<T>>;

/** `HttpService` for URLs whose host is a service name: `http://stock/items` or `lb://stock/items`. */
export class NacosHttpService {
  private client?: AxiosClient;
  private loading?: Promise<AxiosClient>;

  /** @internal */
  readonly serviceHttp: ServiceHttp;

  /** `fetch` for service URLs. It is bound, so it can be handed to a generated client as it is. */
  readonly fetch: ServiceFetch = (input, init) => fetchFromService(this.serviceHttp, input, init);

  /** @internal */
  constructor(naming: NamingService, settings: CallSettings, transport?: CallTransport) {
    this.serviceHttp = new ServiceHttp(naming, settings, transport);
  }

  request<T = any>(config: NacosRequestConfig): AxiosReply<T> {
    if (this.client) return this.client.request<T>(config);
    return defer(() => this.load()).pipe(mergeMap((client) => client.request<T>(config)));
  }

  get<T = any, D = any>(url: string, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.request({ ...config, method: 'get', url });
  }

  delete<T = any, D = any>(url: string, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.request({ ...config, method: 'delete', url });
  }

  head<T = any, D = any>(url: string, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.request({ ...config, method: 'head', url });
  }

  post<T = any, D = any>(url: string, data?: D, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.request({ ...config, method: 'post', url, data });
  }

  put<T = any, D = any>(url: string, data?: D, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.request({ ...config, method: 'put', url, data });
  }

  patch<T = any, D = any>(url: string, data?: D, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.request({ ...config, method: 'patch', url, data });
  }

  query<T = any, D = any>(url: string, data?: D, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.request({ ...config, method: 'query', url, data });
  }

  postForm<T = any, D = any>(url: string, data?: D, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.post(url, data, asForm(config));
  }

  putForm<T = any, D = any>(url: string, data?: D, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.put(url, data, asForm(config));
  }

  patchForm<T = any, D = any>(url: string, data?: D, config?: NacosRequestConfig<D>): AxiosReply<T> {
    return this.patch(url, data, asForm(config));
  }

  /** Middleware that forwards each request to the service that `router` names, and streams both ways. For a gateway. */
  proxy(router: ProxyRouter): ServiceProxy {
    return createProxy(this.serviceHttp, router);
  }

  /** The axios instance behind this service, for interceptors and defaults. A promise, since axios loads on first use. */
  async getAxiosRef(): Promise<AxiosInstance> {
    return (await this.load()).share();
  }

  /** @internal */
  close(): void {
    this.serviceHttp.sender.close();
  }

  private load(): Promise<AxiosClient> {
    return (this.loading ??= import('./axios/adapter.js').then(
      ({ AxiosClient }) => (this.client = new AxiosClient(this.serviceHttp)),
    ));
  }
}

function asForm<D>(config?: NacosRequestConfig<D>): NacosRequestConfig<D> {
  return { ...config, headers: { ...(config?.headers as object), 'Content-Type': 'multipart/form-data' } };
}
