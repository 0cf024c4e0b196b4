import * as v from 'valibot';
import type { CheckedParams } from '../../memory/checks.js';
import type { Access } from '../accounts.js';
import type { ClientConnection } from './client-connection.js';

/** How one type of unary request is read, checked and answered. */
export interface RequestHandler<Body = unknown> {
  readonly schema: v.GenericSchema<unknown, Body>;
  /** The fields that Java writes even in a failed reply of this type. */
  readonly failureFields?: object;
  access(request: NoInfer<Body>): Access;
  params(request: NoInfer<Body>): CheckedParams[];
  /** Gives the fields of the reply. A refusal that it throws becomes an `ErrorResponse`. */
  handle(request: NoInfer<Body>, client: ClientConnection): object | Promise<object>;
}

/** Infers the request's type from the schema. */
export function handler<Body>(definition: RequestHandler<Body>): RequestHandler {
  // Otherwise each wrong item of a long list gets a report of its own.
  return { ...definition, schema: v.config(definition.schema, { abortEarly: true }) };
}

export function failure(errorCode: number, message: string): object {
  return { resultCode: 500, errorCode, message, success: false };
}
