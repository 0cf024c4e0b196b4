import { Inject } from '@nestjs/common';
import { NacosClient } from '../client/nacos-client.js';
import type { ChangeHandlerSpec } from '../config/layers/change-handler.js';
import type { BindingSpec } from '../config/values/binding.js';
import { getNacosToken } from './nacos-token.js';

/** What one of our decorators asks for. It is kept in the metadata of the class, or of the factory. */
export interface Member {
  /** The name of the `NacosModule` that it uses. */
  readonly module: string | undefined;
  /** A subclass's member with the same id replaces it. */
  readonly id?: string | symbol;
  /** Checked before any provider is built, and at each edit. */
  readonly binding?: BindingSpec;
  readonly handler?: Pick<ChangeHandlerSpec, 'prefix' | 'immediate'> & { readonly method: string | symbol };
  /** Ties an instance to its client, which is `undefined` under a mock. It may be called twice. */
  readonly attach?: (instance: object, client: NacosClient | undefined) => void;
  /** Called when the app starts, whatever the scope of the class. It may be called twice. */
  readonly start?: (client: NacosClient) => Promise<unknown>;
}

const MEMBERS = 'nacos-nest:members';

/** With those of the base classes. */
export function listMembers(type: unknown): readonly Member[] {
  return (typeof type === 'function' && (Reflect.getMetadata(MEMBERS, type) as Member[] | undefined)) || [];
}

export function addMember(type: object, member: Member): void {
  const earlier = listMembers(type);
  const isInjected = earlier.some(({ attach, module }) => attach && module === member.module);
  if (member.attach && !isInjected) injectClient(type as () => void, member.module);
  const kept = earlier.filter(({ id }) => id === undefined || id !== member.id);
  Reflect.defineMetadata(MEMBERS, [...kept, member], type);
}

export function attachMembers(instance: object, name: string | undefined, client: NacosClient | undefined): void {
  for (const { module, attach } of listMembers(instance.constructor)) if (module === name) attach?.(instance, client);
}

/** A test's mock may answer to any name, so only the real parts count. */
export function unlessMock(client: Partial<NacosClient>): NacosClient | undefined {
  return client instanceof NacosClient && Object.hasOwn(client, 'parts') ? client : undefined;
}

/**
 * Nest sets this hidden property right after the constructor, in every scope. One serves the whole class, because a
 * request-scoped class pays for each injection.
 */
function injectClient({ name, prototype }: () => void, module: string | undefined): void {
  const property = Symbol(`a decorator of ${name}, which needs NacosModule`);
  Inject(getNacosToken(NacosClient, module))(prototype, property);
  Object.defineProperty(prototype, property, {
    set(this: object, client: NacosClient) {
      attachMembers(this, module, unlessMock(client));
    },
  });
}

/** Gives a wrapper the name and the metadata of the method that it replaces. Decorators such as `@Cron` keep theirs there. */
export function standInFor<Wrapper extends object>(method: { readonly name: string }, wrapper: Wrapper): Wrapper {
  for (const key of Reflect.getOwnMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), wrapper);
  }
  return Object.defineProperty(wrapper, 'name', { value: method.name });
}
