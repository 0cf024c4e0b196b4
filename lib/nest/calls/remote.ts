import { firstValueFrom, isObservable, Observable, type Subscriber } from 'rxjs';
import { ServiceCallError } from '../../discovery/balancer/service-call.error.js';
import { EndpointCall } from '../../calls/client/endpoint-call.js';
import {
  type RemoteOptions,
  remoteSchema,
  type ServiceClientOptions,
} from '../../calls/client/service-client.options.js';
import type { ServiceHttp } from '../../calls/http/service-http.js';
import { NacosError } from '../../common/nacos.error.js';
import { checkInput } from '../../common/option-schemas.js';
import type { Declaration } from './client-declaration.js';

/** One call of a declared method, while its body runs. */
export interface Invocation {
  readonly http?: ServiceHttp;
  readonly service: string;
  readonly options: ServiceClientOptions;
  readonly declaration: Declaration;
  readonly args: readonly unknown[];
  /** The fallback's method of the same name, bound. */
  readonly fallback?: (...args: unknown[]) => unknown;
}

let current: Invocation | undefined;

/** Runs the body of a declared method, so that `remote()` inside it knows what to send. */
export function invoke(invocation: Invocation, body: (...args: unknown[]) => unknown, client: object): unknown {
  const outer = current;
  current = invocation;
  try {
    return Reflect.apply(body, client, invocation.args);
  } finally {
    current = outer;
  }
}

/** The body of a `@ServiceClient`'s method: it makes the call that the method's decorators declare. */
export function remote<T = never>(options?: RemoteOptions): Promise<T> & Observable<T> {
  if (!current) {
    const where = 'a method of a @ServiceClient that has a route decorator, before any await';
    throw new NacosError('INVALID_ARGUMENT', `remote() must be called in ${where}.`);
  }
  const invocation = current;
  const { http, service, declaration, args } = invocation;
  if (!http) {
    throw new NacosError('INVALID_ARGUMENT', `${declaration.label} works only on an instance that Nest has provided.`);
  }
  const own = options && checkInput(remoteSchema, options, `In ${declaration.label}, the option`);
  const merged = own ? { ...invocation.options, ...withoutUndefined(own) } : invocation.options;
  const prepare = (): EndpointCall => new EndpointCall(http, service, declaration, merged);
  if (declaration.returns === 'promise') {
    const result = prepare().run(args);
    const orFallback = (error: unknown): unknown => {
      const value = fallBack(invocation, error);
      return isObservable(value) ? firstValueFrom(value) : value;
    };
    return (invocation.fallback ? result.catch(orFallback) : result) as Promise<T> & Observable<T>;
  }
  const result$ = new Observable((subscriber) => observe(prepare(), invocation, subscriber));
  return (declaration.returns === 'either' ? alsoPromise(result$) : result$) as Promise<T> & Observable<T>;
}

function withoutUndefined<T extends object>(options: T): Partial<T> {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<T>;
}

function observe(call: EndpointCall, invocation: Invocation, subscriber: Subscriber<unknown>): () => void {
  call
    .run(invocation.args)
    .catch((error: unknown) => (subscriber.closed ? undefined : fallBack(invocation, error)))
    .then(
      (value) => {
        if (isObservable(value)) return void value.subscribe(subscriber);
        subscriber.next(value);
        subscriber.complete();
      },
      (error: unknown) => subscriber.error(error),
    );
  return () => call.cancel();
}

/** Throws the error, unless it is an outage and the fallback has this method. */
function fallBack({ fallback, declaration, args }: Invocation, error: unknown): unknown {
  if (!fallback || !(error instanceof ServiceCallError && error.retryable)) throw error;
  return fallback(...Array.from({ length: declaration.arity }, (_, index) => args[index]), error);
}

/** Sends the call when it is first subscribed to or awaited. */
function alsoPromise(result$: Observable<unknown>): Observable<unknown> {
  let result: Promise<unknown> | undefined;
  const forward =
    (name: 'then' | 'catch' | 'finally') =>
    (...handlers: unknown[]): unknown =>
      Reflect.apply(Promise.prototype[name], (result ??= firstValueFrom(result$)), handlers);
  // oxlint-disable-next-line unicorn/no-thenable -- It stands in for a promise.
  return Object.assign(result$, { then: forward('then'), catch: forward('catch'), finally: forward('finally') });
}
