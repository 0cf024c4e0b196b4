import { firstValueFrom, isObservable, Observable, type Subscriber } from 'rxjs';
import { EndpointCall, type Invocation } from '../../calls/client/endpoint-call.js';
import { type RemoteOptions, remoteSchema } from '../../calls/client/service-client.options.js';
import type { ServiceHttp } from '../../calls/http/service-http.js';
import { NacosError } from '../../common/nacos.error.js';
import { checkInput } from '../../common/option-schemas.js';

/** An instance that Nest has not provided has no `http`. */
type RunningMethod = Invocation & { readonly http?: ServiceHttp };

/** Set only while a method's body runs up to its first `await`, so no two calls ever share it. */
let current: RunningMethod | undefined;

/** Runs the body of a declared method, so that `remote()` inside it knows what to send. */
export function invoke(invocation: RunningMethod, body: (...args: unknown[]) => unknown, client: object): unknown {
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
  const { http, endpoint } = invocation;
  if (!http) {
    const where = 'an instance that Nest has provided, with NacosModule or NacosTestingModule';
    throw new NacosError('INVALID_ARGUMENT', `${endpoint.label} works only on ${where}.`);
  }
  const own = options && checkInput(remoteSchema, options, `In ${endpoint.label}, the option`);
  return start(() => new EndpointCall(http, invocation, own), invocation) as Promise<T> & Observable<T>;
}

/** Sends the call at once, unless the method declares an `Observable`. */
function start(send: () => EndpointCall, { endpoint: { returns }, fallback }: Invocation): unknown {
  if (returns === 'observable') return new Observable((subscriber) => observe(send(), subscriber));
  if (returns === 'either') return asEither(send(), send);
  const { result } = send();
  return fallback ? result.then((value) => (isObservable(value) ? firstValueFrom(value) : value)) : result;
}

function observe(call: EndpointCall, subscriber: Subscriber<unknown>): () => void {
  call.result.then(
    (value) => {
      if (isObservable(value)) return void value.subscribe(subscriber);
      subscriber.next(value);
      subscriber.complete();
    },
    (error: unknown) => subscriber.error(error),
  );
  return () => call.cancel();
}

/** An observable that can also be awaited. Its first subscriber gets the call that is under way, and each later one a new call. */
function asEither(first: EndpointCall, sendAgain: () => EndpointCall): Observable<unknown> {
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
