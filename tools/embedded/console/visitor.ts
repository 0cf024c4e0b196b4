import { messageOf } from '../../../lib/common/nacos.error.js';
import { normalizeNamespace } from '../../../lib/transport/protocol/names.js';
import type { Author } from '../../memory/history.js';
import { Refusal } from '../../memory/refusal.js';
import type { Access, Accounts } from '../accounts.js';
import type { RouteRequest } from '../http/exchange.js';

/** The person behind a request of the console, and what their account allows. */
export class Visitor {
  readonly author: Author;
  private readonly answers = new Map<string, boolean>();

  /** Throws 401, which makes the page ask for a login. */
  constructor(
    private readonly accounts: Accounts,
    private readonly request: RouteRequest,
  ) {
    try {
      this.author = { username: accounts.findUsername(request.credentials), ip: request.client.ip };
    } catch (error) {
      throw new Refusal(401, messageOf(error));
    }
  }

  may(action: Access['action'], { namespace, group }: Omit<Access, 'action'>): boolean {
    // A list asks once for each entry, and each new question checks the token's signature.
    const question = JSON.stringify([action, namespace, group]);
    if (!this.answers.has(question)) this.answers.set(question, this.ask({ action, namespace, group }));
    return this.answers.get(question)!;
  }

  /** Whether a list has the entry. The groups that this package keeps for its own records are left out. */
  sees(scope: { namespace: string; group: string }, namespace: string): boolean {
    return scope.namespace === namespace && !scope.group.startsWith('nacos-nest') && this.may('r', scope);
  }

  private ask(access: Access): boolean {
    try {
      this.accounts.authorize(this.request.credentials, access);
      return true;
    } catch {
      return false;
    }
  }
}

export function readNamespace(request: RouteRequest): string {
  return normalizeNamespace(request.optional('tenant'));
}

/** By `METHOD name`. Each gives the body of its reply. */
export type ConsoleRoutes = Record<string, (request: RouteRequest, visitor: Visitor) => object | Promise<object>>;
