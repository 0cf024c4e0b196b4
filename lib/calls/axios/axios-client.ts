import { HttpService } from '@nestjs/axios';
import axios, { type AxiosInstance, type AxiosResponse, type InternalAxiosRequestConfig } from 'axios';
import { catchError, Observable, throwError } from 'rxjs';
import type { ServiceHttp } from '../http/service-http.js';
import type { NacosRequestConfig } from '../routing.options.js';
import { callService } from './adapter.js';
import { hideSecrets } from './axios-errors.js';

/** What makes axios read and write JSON. Its other defaults are the host's, and may hold its credentials. */
const KEPT_DEFAULTS = new Set(['transformRequest', 'transformResponse', 'transitional', 'validateStatus', 'env']);

/** An `HttpService` whose adapter turns service names into instances, so that interceptors run once a call. */
export class AxiosClient extends HttpService {
  private isShared = false;

  constructor(private readonly http: ServiceHttp) {
    super(createInstance(http));
  }

  /** The instance, with the defaults that only its users need. Axios copies every default for each request. */
  share(): AxiosInstance {
    const { defaults, interceptors } = this.axiosRef;
    if (!this.isShared) {
      const { httpAgent, httpsAgent } = this.http.sender;
      Object.assign(defaults, { httpAgent, httpsAgent });
      Object.assign(defaults.headers, { get: {}, head: {}, delete: {}, post: {}, put: {}, patch: {} });
      // For the errors that axios makes outside its adapter. It runs before the user's interceptors, which may log them.
      interceptors.response.use(undefined, (error: unknown) => Promise.reject(hideSecrets(error)));
    }
    this.isShared = true;
    return this.axiosRef;
  }

  /** The base class never aborts a request for a stream. Until a stream is handed over, nobody else can. */
  override request<T>(config: NacosRequestConfig): Observable<AxiosResponse<T>> {
    if (config.cancelToken) {
      return super.request<T>(config).pipe(catchError((error: unknown) => throwError(() => hideSecrets(error))));
    }
    return new Observable((subscriber) => {
      const { token: cancelToken, cancel } = axios.CancelToken.source();
      let isSettled = false;
      this.axiosRef.request<T>({ ...config, cancelToken }).then(
        (response) => {
          isSettled = true;
          subscriber.next(response);
          subscriber.complete();
        },
        (error: unknown) => {
          isSettled = true;
          subscriber.error(hideSecrets(error));
        },
      );
      return () => isSettled || cancel();
    });
  }
}

function createInstance(http: ServiceHttp): AxiosInstance {
  const instance = axios.create();
  const { defaults } = instance;
  for (const key of Object.keys(defaults)) if (!KEPT_DEFAULTS.has(key)) Reflect.deleteProperty(defaults, key);
  Object.assign(defaults, {
    adapter: (config: InternalAxiosRequestConfig) => callService(http, config),
    headers: { common: { Accept: 'application/json, text/plain, */*' } },
    proxy: false,
    timeout: http.settings.timeoutMs,
  });
  return instance;
}
