import { HttpService } from '@nestjs/axios';
import axios, { type AxiosInstance, type AxiosResponse, type InternalAxiosRequestConfig } from 'axios';
import { defer, finalize, type Observable, tap } from 'rxjs';
import type { ServiceHttp } from '../http/service-http.js';
import type { NacosRequestConfig } from '../routing.options.js';
import { callService } from './adapter.js';
import { hideSecrets } from './axios-errors.js';

/** What makes axios read and write JSON. Its other defaults are the host's, and may hold its credentials. */
const KEPT_DEFAULTS = new Set(['transformRequest', 'transformResponse', 'transitional', 'validateStatus', 'env']);

/** An axios instance whose adapter turns service names into instances, so that interceptors run once a call. */
export class AxiosClient {
  readonly axios: AxiosInstance = axios.create();
  private readonly service = new HttpService(this.axios);

  constructor(http: ServiceHttp) {
    const { defaults, interceptors } = this.axios;
    for (const key of Object.keys(defaults)) if (!KEPT_DEFAULTS.has(key)) Reflect.deleteProperty(defaults, key);
    const byMethod = { get: {}, head: {}, delete: {}, post: {}, put: {}, patch: {} };
    Object.assign(defaults, {
      adapter: (config: InternalAxiosRequestConfig) => callService(http, config),
      headers: { common: { Accept: 'application/json, text/plain, */*' }, ...byMethod },
      httpAgent: http.sender.httpAgent,
      httpsAgent: http.sender.httpsAgent,
      proxy: false,
      timeout: http.settings.timeoutMs,
    });
    // For the errors that axios makes outside its adapter.
    interceptors.response.use(undefined, (error: unknown) => Promise.reject(hideSecrets(error)));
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
}
