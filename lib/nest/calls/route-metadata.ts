import { Body, Header, Headers, Param, Put, Query, RequestMethod, type Type } from '@nestjs/common';
import * as keys from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { isDeepStrictEqual } from 'node:util';
import type { Binding } from '../../calls/client/endpoint.js';
import { NacosError } from '../../common/nacos.error.js';

// Nest has no public way to read what its route and parameter decorators were given. Only this file knows where it is.

/** What the decorators of one method say. */
export interface RouteMetadata {
  /** Such as `GET`. Missing if the method has no route decorator. */
  readonly verb?: string;
  readonly path: unknown;
  readonly headers: readonly { readonly name: string; readonly value: unknown }[];
  /** In their order. `place` is missing for a decorator that sends nothing, such as `@Req`. */
  readonly parameters: readonly { readonly index: number; readonly place?: Binding['place']; readonly name?: string }[];
  readonly hasPipes: boolean;
  /** Whether this very class, and not a base class, has decorated a parameter of the method. */
  readonly hasOwnParameters: boolean;
}

/** By `TYPE:INDEX`. */
type RouteArguments = Record<string, { index: number; data?: unknown; pipes?: unknown[] }>;

const PLACES: Record<string, Binding['place']> = {
  [RouteParamtypes.BODY]: 'body',
  [RouteParamtypes.QUERY]: 'query',
  [RouteParamtypes.PARAM]: 'path',
  [RouteParamtypes.HEADERS]: 'header',
};

/** Decorators that only a server can apply, each with what a client writes in its place. */
const SERVER_DECORATORS = [
  [keys.SSE_METADATA, '@Sse', "Use @Get, with remote({ responseType: 'stream' })"],
  [keys.VERSION_METADATA, '@Version', 'Put the version in the path or in a @Header'],
  [keys.HOST_METADATA, "A controller's host", 'Send it as a header'],
  [keys.INTERCEPTORS_METADATA, '@UseInterceptors', 'Use the option interceptors of @ServiceClient'],
  [keys.GUARDS_METADATA, '@UseGuards', 'Move it to the controller'],
  [keys.PIPES_METADATA, '@UsePipes', 'Move it to the controller'],
  [keys.EXCEPTION_FILTERS_METADATA, '@UseFilters', 'Move it to the controller'],
  [keys.REDIRECT_METADATA, '@Redirect', 'Move it to the controller'],
  [keys.RENDER_METADATA, '@Render', 'Move it to the controller'],
] as const;

/** `target` is a class or a method. */
export function refuseServerDecorators(target: object): void {
  const [, decorator, cure] = SERVER_DECORATORS.find(([key]) => Reflect.getMetadata(key, target) !== undefined) ?? [];
  if (decorator) throw new Error(`${decorator} is not supported. ${cure}`);
}

/** Throws for a decorator of the class, or of a base class, that a call would ignore. */
export function checkClassDecorators(type: Type, basePath = ''): void {
  refuseServerDecorators(type);
  const tidy = (path: string): string => `/${path}/`.replace(/\/+/g, '/');
  const paths = [(Reflect.getMetadata(keys.PATH_METADATA, type) ?? '') as string | string[]].flat();
  if (paths.some((path) => tidy(basePath).endsWith(tidy(path)))) return;
  throw new Error(`it has @Controller('${paths[0]}'), so give @ServiceClient the option { path: '${paths[0]}' }`);
}

export function readRouteMetadata(type: Type, name: string, method: object): RouteMetadata {
  const decorated = (Reflect.getMetadata(keys.ROUTE_ARGS_METADATA, type, name) ?? {}) as RouteArguments;
  const parameters = Object.entries(decorated).map(([key, { index, data }]) => ({
    index,
    place: PLACES[key.split(':')[0]!],
    name: typeof data === 'string' && data ? data : undefined,
  }));
  return {
    verb: RequestMethod[Reflect.getMetadata(keys.METHOD_METADATA, method) as number],
    path: Reflect.getMetadata(keys.PATH_METADATA, method),
    headers: (Reflect.getMetadata(keys.HEADERS_METADATA, method) ?? []) as RouteMetadata['headers'],
    parameters: parameters.sort((a, b) => a.index - b.index),
    hasPipes: Object.values(decorated).some(({ pipes }) => pipes?.length),
    hasOwnParameters: Reflect.hasOwnMetadata(keys.ROUTE_ARGS_METADATA, type, name),
  };
}

/** Declares a method and reads it back. If the host's Nest stores it in another way, calls would lose arguments. */
export function findMetadataMismatch(): NacosError | undefined {
  class Sample {
    @Put('items')
    @Header('fixed', 'text')
    send(@Param('a') _a: 0, @Query('b') _b: 0, @Headers('c') _c: 0, @Body('d') _d: 0): void {}
  }
  const { verb, path, headers, parameters } = readRouteMetadata(Sample, 'send', Reflect.get(Sample.prototype, 'send'));
  const found = [verb, path, ...headers.map(({ name, value }) => [name, value])];
  found.push(...parameters.map(({ place, name }) => [place, name]));
  const declared = ['PUT', 'items', ['fixed', 'text'], ['path', 'a'], ['query', 'b'], ['header', 'c'], ['body', 'd']];
  if (isDeepStrictEqual(found, declared)) return undefined;
  const message = '@ServiceClient cannot read the route decorators of this release of @nestjs/common.';
  return new NacosError('NOT_SUPPORTED', `${message} Update nacos-nest, or go back to the Nest that you had.`);
}
