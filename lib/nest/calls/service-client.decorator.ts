import { Inject, Injectable, Optional, type Type } from '@nestjs/common';
import { MetadataScanner } from '@nestjs/core';
import type { Invocation } from '../../calls/client/endpoint-call.js';
import type { CallInterceptor, CallInterceptorFunction } from '../../calls/client/interceptors.js';
import { type ServiceClientOptions, serviceClientSchema } from '../../calls/client/service-client.options.js';
import type { ServiceHttp } from '../../calls/http/service-http.js';
import type { NacosClient } from '../../client/nacos-client.js';
import type { ServiceCallError } from '../../discovery/balancer/service-call.error.js';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { checkInput } from '../../common/option-schemas.js';
import { parseServiceId } from '../../transport/protocol/instance.js';
import { checkName } from '../../transport/protocol/names.js';
import { addMember, standInFor } from '../members.js';
import { type Method, readDeclaration } from './client-declaration.js';
import { invoke } from './remote.js';
import { checkClassDecorators, findMetadataMismatch } from './route-metadata.js';

/** The type of a fallback class. Each method gets the arguments of the call, then the error. */
export type FallbackOf<Client> = {
  [Name in keyof Client]?: Client[Name] extends (...args: infer Args) => infer Result
    ? (...args: [...Required<Args>, ServiceCallError]) => Result | Awaited<Result>
    : never;
};

/** It holds its `ServiceHttp`, its fallback and its interceptors under symbols. */
type Client = Record<symbol, unknown>;

const HTTP = Symbol('ServiceHttp');
const HELPERS = Symbol('The helpers of a client and of its parents');

/** The classes that a client uses, each with the property that holds its instance. */
type Helpers = ReadonlyMap<Type, symbol>;

/** The methods as they were written, for a client that extends another. */
const bodies = new WeakMap<Method, Method>();

/**
 * Makes a class a typed HTTP client of a service. Declare its methods with Nest's route and parameter decorators, give each
 * the body `return remote()`, and list the class in a module's `providers`.
 */
export function ServiceClient(service: string, given: ServiceClientOptions = {}): ClassDecorator {
  return (target) => {
    const type = target as unknown as Type;
    // Reported when Nest builds the client, so that a mistake fails the start and not the import of a file.
    const mistakes: string[] = [];
    const mismatch = findMetadataMismatch();
    const attempt = <T>(subject: string, step: () => T): T | undefined => {
      try {
        return step();
      } catch (error) {
        mistakes.push(`${subject} is declared wrongly: ${messageOf(error).replace(/\.$/, '')}.`);
        return undefined;
      }
    };
    const options = attempt(type.name, () => checkOptions(service, given)) ?? {};
    const classes = [options.fallback, ...(options.interceptors ?? []).filter(isClass)].filter(Boolean) as Type[];
    const helpers: Helpers = new Map(classes.map((helper) => [helper, Symbol(helper.name)]));
    injectHelpers(type, helpers);
    for (const name of new MetadataScanner().getAllMethodNames(type.prototype)) {
      const method = type.prototype[name] as Method;
      const body = bodies.get(method) ?? method;
      const endpoint = attempt(`${type.name}.${name}`, () => readDeclaration(type, name, body, options.path ?? ''));
      if (endpoint) defineMethod(type, name, body, helpers, { service, options, endpoint });
    }

    const attach = (instance: object, client: NacosClient | undefined): void => {
      if (mismatch) throw mismatch;
      // Only now, because the decorators above this one run after it.
      attempt(type.name, () => checkClassDecorators(type, options.path));
      if (mistakes.length > 0) throw new NacosError('INVALID_OPTIONS', [...new Set(mistakes)].join(' '));
      // Not enumerable, so that logging a client does not print the Nacos client behind it.
      Object.defineProperty(instance, HTTP, { value: client?.parts.calls.serviceHttp, configurable: true });
      for (const [helper, property] of helpers) {
        if (!needsInjection(helper)) (instance as Client)[property] ??= new helper();
      }
    };
    addMember(type, { module: options.module, id: HTTP, attach });
    Injectable()(type);
  };
}

function checkOptions(service: unknown, given: ServiceClientOptions): ServiceClientOptions {
  if (typeof service !== 'string' || service.includes('://')) throw new Error('give a service name, such as "stock"');
  checkName('service', parseServiceId(service).name);
  if ('fallback' in given && !given.fallback) throw new Error('its fallback is undefined. Look for a circular import');
  return checkInput(serviceClientSchema, given, 'the option');
}

function defineMethod(
  type: Type,
  name: string,
  body: Method,
  helpers: Helpers,
  { service, options, endpoint }: Pick<Invocation, 'service' | 'options' | 'endpoint'>,
): void {
  const properties = [...helpers.values()];
  const { interceptors: declared = [] } = options;
  function method(this: Client, ...args: unknown[]): unknown {
    const find = (helper: unknown): unknown => this[helpers.get(helper as Type)!];
    const backup = options.fallback && (find(options.fallback) as Record<string, Method | undefined> | undefined);
    const interceptors = declared.map((one): CallInterceptorFunction => {
      if (!helpers.has(one as Type)) return one as CallInterceptorFunction;
      return (request, next) => (find(one) as CallInterceptor).intercept(request, next);
    });
    // An instance from `useFactory` lacks the helpers that have dependencies, and must not run without them.
    const http = properties.every((property) => this[property]) ? (this[HTTP] as ServiceHttp) : undefined;
    const fallback = backup?.[name]?.bind(backup);
    return invoke({ http, service, options, endpoint, args, interceptors, fallback }, body, this);
  }
  bodies.set(method, body);
  Object.defineProperty(type.prototype, name, { value: standInFor(body, method), writable: true, configurable: true });
}

/** Unlike that of a function, the prototype of a class cannot be replaced. */
function isClass(given: object): boolean {
  return Object.getOwnPropertyDescriptor(given, 'prototype')?.writable === false;
}

/** A class with dependencies must be a provider. One without may be. */
function injectHelpers(type: Type, helpers: Helpers): void {
  for (const [helper, property] of helpers) Inject(helper)(type.prototype, property);
  // Also those of a parent: on Nest 12.0, a subclass inherits the injection, but not that it is optional.
  const all = [...((Reflect.getMetadata(HELPERS, type) ?? []) as [Type, symbol][]), ...helpers];
  Reflect.defineMetadata(HELPERS, all, type);
  for (const [helper, property] of all) if (!needsInjection(helper)) Optional()(type.prototype, property);
}

function needsInjection(type: Type): boolean {
  const parameters = (Reflect.getMetadata('design:paramtypes', type) ?? []) as unknown[];
  return type.length > 0 || parameters.length > 0 || Reflect.hasMetadata('self:properties_metadata', type);
}
