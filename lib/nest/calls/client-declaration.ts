import { RequestMethod, type Type } from '@nestjs/common';
import { type Binding, type Endpoint, parsePath } from '../../calls/client/endpoint.js';

/** `either` is for a return type that the compiler did not record, as with `import type`. */
export type ReturnKind = 'promise' | 'observable' | 'either';

export interface Declaration extends Endpoint {
  readonly returns: ReturnKind;
  /** How many parameters the method has. A fallback gets the error after them. */
  readonly arity: number;
}

type Method = (...args: unknown[]) => unknown;

// Where Nest's decorators keep what they were given. Nest exports these names only from its internal files.
const PATH = 'path';
const METHOD = 'method';
const HEADERS = '__headers__';
const ARGUMENTS = '__routeArguments__';
const UNSUPPORTED = {
  __sse__: "@Sse is not supported. Use @Get, with remote({ responseType: 'stream' })",
  __version__: '@Version is not supported. Put the version in the path or in a @Header',
};
/** By the number in Nest's `RouteParamtypes`. */
const PLACES: Record<string, Binding['place']> = { 3: 'body', 4: 'query', 5: 'path', 6: 'header' };

/** Matches the call after any compiler, such as `(0, nacos_nest_1.remote)()`, and not a method of that name. */
const CALLS_REMOTE = /(?<!this\.)\bremote\)?\(/;

/** The methods of a class and of its base classes, by name. */
export function methodsOf(type: Type): Map<string, Method> {
  const methods = new Map<string, Method>();
  for (let owner = type.prototype; owner && Object.getPrototypeOf(owner); owner = Object.getPrototypeOf(owner)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(owner))) {
      if (typeof value === 'function' && name !== 'constructor' && !methods.has(name)) methods.set(name, value);
    }
  }
  return methods;
}

/** Gives nothing for an ordinary method. Throws what is wrong with a declaration. */
export function readDeclaration(type: Type, name: string, method: Method, basePath: string): Declaration | undefined {
  const verb = RequestMethod[Reflect.getMetadata(METHOD, method) as number];
  const decorated = (Reflect.getMetadata(ARGUMENTS, type, name) ?? {}) as Record<string, { index: number }>;
  if (verb === undefined) {
    const isMeantRemote = Reflect.hasOwnMetadata(ARGUMENTS, type, name) || CALLS_REMOTE.test(String(method));
    if (isMeantRemote) throw new Error('it has no route decorator, such as @Get or @Post');
    return undefined;
  }
  if (verb === 'ALL') throw new Error('@All does not say which HTTP method to send');
  for (const [key, why] of Object.entries(UNSUPPORTED)) if (Reflect.hasMetadata(key, method)) throw new Error(why);
  const template: unknown = Reflect.getMetadata(PATH, method);
  if (typeof template !== 'string') throw new Error('it must have one path, not a list');

  const types = (Reflect.getMetadata('design:paramtypes', type.prototype, name) ?? []) as unknown[];
  const bindings = Object.entries(decorated).map(([key, given]) => bindingOf(key, given));
  const arity = Math.max(types.length, method.length, ...bindings.map(({ index }) => index + 1));
  for (let index = 0; index < arity; index++) {
    if (bindings.some((binding) => binding.index === index)) continue;
    if (types[index] !== AbortSignal) throw new Error(`parameter ${index + 1} needs @Param, @Query, @Headers or @Body`);
    bindings.push({ place: 'signal', index });
  }
  bindings.sort((a, b) => a.index - b.index);

  const fixed = (Reflect.getMetadata(HEADERS, method) ?? []) as { name: string; value: unknown }[];
  if (fixed.some(({ value }) => typeof value !== 'string')) throw new Error('the value of a @Header must be text');
  const declaration = {
    label: `${type.name}.${name}`,
    method: verb,
    path: parsePath(basePath, template),
    headers: Object.fromEntries(fixed.map((header) => [header.name.toLowerCase(), header.value as string])),
    bindings,
    arity,
    returns: returnKindOf(type, name),
  };
  checkBindings(declaration);
  return declaration;
}

function bindingOf(key: string, { index, data }: { index: number; data?: unknown }): Binding {
  const place = PLACES[key.split(':')[0]!];
  if (!place) throw new Error(`parameter ${index + 1} has a decorator other than @Param, @Query, @Headers and @Body`);
  return { place, index, name: typeof data === 'string' && data ? data : undefined };
}

function checkBindings({ method, path, bindings }: Endpoint): void {
  const namesAt = (place: Binding['place']): (string | undefined)[] =>
    bindings.filter((binding) => binding.place === place).map(({ name }) => name);
  const variables = path.flatMap((part) => (typeof part === 'string' ? [] : [part.name]));
  const params = namesAt('path');
  const unbound = variables.find((name) => !params.includes(name) && !params.includes(undefined));
  if (unbound) throw new Error(`its path has :${unbound}, but no parameter has @Param('${unbound}')`);
  const unused = params.find((name) => name !== undefined && !variables.includes(name));
  if (unused) throw new Error(`it has @Param('${unused}'), but its path has no :${unused}`);
  if (new Set(params).size < params.length) throw new Error('two of its parameters have the same @Param');

  const bodies = namesAt('body');
  if (bodies.length > 1 && bodies.includes(undefined)) throw new Error('a @Body() must be its only @Body');
  if (bodies.length > 0 && (method === 'GET' || method === 'HEAD')) {
    throw new Error(`a ${method} request cannot have a @Body. Use @Query`);
  }
}

function returnKindOf({ prototype }: Type, name: string): ReturnKind {
  if (!Reflect.hasMetadata('design:returntype', prototype, name)) return 'either';
  const returned = Reflect.getMetadata('design:returntype', prototype, name) as Type | undefined;
  // By name: under Jest, and with two copies of rxjs, the classes differ.
  if (returned?.name === 'Promise') return 'promise';
  if (typeof returned?.prototype?.subscribe === 'function') return 'observable';
  if (returned?.name === 'Object' || returned?.name === 'Function') return 'either';
  throw new Error('its return type must be written as a Promise or an Observable');
}
