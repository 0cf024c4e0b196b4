import type { Type } from '@nestjs/common';
import { type Binding, type Endpoint, parsePath } from '../../calls/client/endpoint.js';
import { readRouteMetadata, refuseServerDecorators } from './route-metadata.js';

export type Method = (...args: unknown[]) => unknown;

/** Gives nothing for an ordinary method. Throws what is wrong with a declaration. */
export function readDeclaration(type: Type, name: string, method: Method, basePath: string): Endpoint | undefined {
  const { verb, path, headers: fixed, parameters, hasPipes, hasOwnParameters } = readRouteMetadata(type, name, method);
  if (verb === undefined) {
    if (hasOwnParameters) throw new Error('it has no route decorator, such as @Get or @Post');
    return undefined;
  }
  if (verb === 'ALL') throw new Error('@All does not say which HTTP method to send');
  refuseServerDecorators(method);
  if (hasPipes) throw new Error('a pipe on a parameter is not supported. Move it to the controller');
  if (typeof path !== 'string') throw new Error('it must have one path, not a list');

  const types = (Reflect.getMetadata('design:paramtypes', type.prototype, name) ?? []) as unknown[];
  const bindings = parameters.map(({ place, index, name: key }): Binding => {
    if (place) return { place, index, name: key };
    throw new Error(`parameter ${index + 1} has a decorator other than @Param, @Query, @Headers and @Body`);
  });
  const arity = Math.max(types.length, method.length, ...bindings.map(({ index }) => index + 1));
  // A function's length ends at its first default value. That of another decorator's wrapper says nothing.
  if (method.length < arity && method.name === name) {
    const cure = 'Make it optional, as in `size?: number`, and give the default in a plain method that calls this one';
    throw new Error(`parameter ${method.length + 1} has a default value, which remote() cannot see. ${cure}`);
  }
  for (let index = 0; index < arity; index++) {
    if (bindings.some((binding) => binding.index === index)) continue;
    if (types[index] !== AbortSignal) throw new Error(`parameter ${index + 1} needs @Param, @Query, @Headers or @Body`);
    bindings.push({ place: 'signal', index });
  }
  bindings.sort((a, b) => a.index - b.index);

  if (fixed.some(({ value }) => typeof value !== 'string')) throw new Error('the value of a @Header must be text');
  const declaration = {
    label: `${type.name}.${name}`,
    method: verb,
    path: parsePath(basePath, path),
    headers: Object.fromEntries(fixed.map((header) => [header.name.toLowerCase(), header.value as string])),
    bindings,
    arity,
    returns: readReturnKind(type, name),
  };
  checkBindings(declaration);
  return declaration;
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

function readReturnKind({ prototype }: Type, name: string): Endpoint['returns'] {
  if (!Reflect.hasMetadata('design:returntype', prototype, name)) return 'either';
  const returned = Reflect.getMetadata('design:returntype', prototype, name) as Type | undefined;
  // By name: under Jest, and with two copies of rxjs, the classes differ.
  if (returned?.name === 'Promise') return 'promise';
  if (typeof returned?.prototype?.subscribe === 'function') return 'observable';
  if (returned?.name === 'Object' || returned?.name === 'Function') return 'either';
  throw new Error('its return type must be written as a Promise or an Observable');
}
