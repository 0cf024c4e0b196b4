import { firstValueFrom, isObservable, Observable, type Subscriber } from 'rxjs';
import { ServiceCallError } from '../../discovery/balancer/service-call.error.js';
import { EndpointCall } from '../../calls/client/endpoint-call.js';
import type { CallInterceptorFunction } from '../../calls/client/interceptors.js';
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
  readonly interceptors: readonly CallInterceptorFunction[];
  /** The fallback's method of the same name, bound. */
  readonly fallback?: (...args: unknown[]) => unknown;
}

interface SentCall {
  readonly call: EndpointCall;
  /** The reply's body, or what the fallback gave, which may be an observable. */
  readonly result: Promise<unknown>;
}

/** Set only while a method's body runs up to its first `await`, so no two calls ever share it. */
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
  const { http, service, declaration, args, interceptors } = invocation;
  if (!http) {
    throw new NacosError(
      'INVALID_ARGUMENT',
      `${declaration.label} works only on an instance that Nest has provided, with NacosModule or NacosTestingModule.`,
    );
  }
  const own = options && checkInput(remoteSchema, options, `In ${declaration.label}, the option`);
  const merged = own ? { ...invocation.options, ...withoutUndefined(own) } : invocation.options;
  const setup = {
    http,
    service,
    endpoint: declaration,
    args,
    interceptors,
    options: merged,
    classHeaders: invocation.options.headers,
    ownHeaders: own?.headers,
  };
  return start(() => send(new EndpointCall(setup), invocation), invocation) as Promise<T> & Observable<T>;
}

/** Sends the call at once, unless the method declares an `Observable`. */
function start(sendOnce: () => SentCall, { declaration: { returns }, fallback }: Invocation): unknown {
  if (returns === 'observable') return new Observable((subscriber) => observe(sendOnce(), subscriber));
  const first = sendOnce();
  if (returns === 'promise') return fallback ? first.result.then(toSingleValue) : first.result;
  return asEither(first, sendOnce);
}

function withoutUndefined<T extends object>(options: T): Partial<T> {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<T>;
}

function send(call: EndpointCall, invocation: Invocation): SentCall {
  const result = call.run();
  const orFallback = (error: unknown): unknown => (call.isCancelled ? undefined : fallBack(invocation, error));
  return { call, result: invocation.fallback ? result.catch(orFallback) : result };
}

function toSingleValue(value: unknown): unknown {
  return isObservable(value) ? firstValueFrom(value) : value;
}

function observe({ call, result }: SentCall, subscriber: Subscriber<unknown>): () => void {
  result.then(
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

/** An observable that can also be awaited. Its first subscriber gets the call that is under way, and each later one a new call. */
function asEither(first: SentCall, sendAgain: () => SentCall): Observable<unknown> {
  // The subscriber may come after the failure, which must not end the process as an unhandled rejection meanwhile.
  first.result.catch(() => undefined);
  let subscriberCount = 0;
  const result$ = new Observable((subscriber) => observe(subscriberCount++ === 0 ? first : sendAgain(), subscriber));
  let result: Promise<unknown> | undefined;
  const forward =
    (name: 'then' | 'catch' | 'finally') =>
    (...handlers: unknown[]): unknown =>
      Reflect.apply(Promise.prototype[name], (result ??= firstValueFrom(result$)), handlers);
  // oxlint-disable-next-line unicorn/no-thenable -- It stands in for a promise.
  return Object.assign(result$, { then: forward('then'), catch: forward('catch'), finally: forward('finally') });
}
