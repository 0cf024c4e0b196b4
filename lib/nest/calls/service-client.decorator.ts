import { Inject, Injectable, Optional, type Type } from '@nestjs/common';
import { MetadataScanner } from '@nestjs/core';
import { type ServiceClientOptions, serviceClientSchema } from '../../calls/client/service-client.options.js';
import type { ServiceHttp } from '../../calls/http/service-http.js';
import type { NacosClient } from '../../client/nacos-client.js';
import type { ServiceCallError } from '../../discovery/balancer/service-call.error.js';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { checkInput } from '../../common/option-schemas.js';
import { parseServiceId } from '../../transport/protocol/instance.js';
import { checkName } from '../../transport/protocol/names.js';
import { addMember, standInFor } from '../members.js';
import { type Declaration, type Method, readDeclaration } from './client-declaration.js';
import { type Invocation, invoke } from './remote.js';
import { findMetadataMismatch } from './route-metadata.js';

/** The type of a fallback class. Each method gets the arguments of the call, then the error. */
export type FallbackOf<Client> = {
  [Name in keyof Client]?: Client[Name] extends (...args: infer Args) => infer Result
    ? (...args: [...Required<Args>, ServiceCallError]) => Result | Awaited<Result>
    : never;
};

interface Client {
  [HTTP]?: ServiceHttp;
  [FALLBACK]?: Record<string, Method | undefined>;
}

const HTTP = Symbol('ServiceHttp');
const FALLBACK = Symbol('fallback');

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
    for (const name of new MetadataScanner().getAllMethodNames(type.prototype)) {
      const method = type.prototype[name] as Method;
      const body = bodies.get(method) ?? method;
      const declaration = attempt(`${type.name}.${name}`, () => readDeclaration(type, name, body, options.path ?? ''));
      if (declaration) defineMethod(type, name, body, { service, options, declaration });
    }

    const { fallback, module } = options;
    if (fallback) injectFallback(type, fallback);
    const attach = (instance: Client, client: NacosClient | undefined): void => {
      if (mismatch) throw mismatch;
      if (mistakes.length > 0) throw new NacosError('INVALID_OPTIONS', [...new Set(mistakes)].join(' '));
      // Not enumerable, so that logging a client does not print the Nacos client behind it.
      Object.defineProperty(instance, HTTP, { value: client?.parts.calls.serviceHttp, configurable: true });
      if (fallback && !needsInjection(fallback)) instance[FALLBACK] ??= new fallback() as Client[typeof FALLBACK];
    };
    addMember(type, { module, id: HTTP, attach });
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
  { service, options, declaration }: Pick<Invocation, 'service' | 'options'> & { declaration: Declaration },
): void {
  function method(this: Client, ...args: unknown[]): unknown {
    const fallback = this[FALLBACK]?.[name]?.bind(this[FALLBACK]);
    // An instance from `useFactory` lacks a fallback that has dependencies, and must not run without it.
    const http = options.fallback && !this[FALLBACK] ? undefined : this[HTTP];
    return invoke({ http, service, options, declaration, args, fallback }, body, this);
  }
  bodies.set(method, body);
  Object.defineProperty(type.prototype, name, { value: standInFor(body, method), writable: true, configurable: true });
}

/** A fallback with dependencies must be a provider. One without may be. */
function injectFallback(type: Type, fallback: Type): void {
  Inject(fallback)(type.prototype, FALLBACK);
  if (!needsInjection(fallback)) Optional()(type.prototype, FALLBACK);
}

function needsInjection(type: Type): boolean {
  const parameters = (Reflect.getMetadata('design:paramtypes', type) ?? []) as unknown[];
  return type.length > 0 || parameters.length > 0 || Reflect.hasMetadata('self:properties_metadata', type);
}
