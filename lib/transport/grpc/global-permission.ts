import { messageOf } from '../../common/nacos.error.js';
import { kindOf, TransportError } from '../transport.error.js';

/** For config patterns and MCP servers, Nacos 3.0 checks a permission without looking at the request's namespace. */
export function explainGlobalPermission(error: unknown): never {
  if (kindOf(error) !== 'no-permission') throw error;
  const hint = 'For MCP servers and patterns of documents, Nacos 3.0 checks the rights to the namespace public.';
  throw new TransportError('FORBIDDEN', `${messageOf(error)} ${hint}`, 'no-permission');
}
