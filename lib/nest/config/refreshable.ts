import type { FactoryProvider, InjectionToken } from '@nestjs/common';
import * as v from 'valibot';
import { NacosClient } from '../../client/nacos-client.js';
import { callback, checkInput, durationMs, listOf, section, text } from '../../common/option-schemas.js';
import { ConfigManager } from '../../config/config.manager.js';
import { RefreshedResource } from '../../config/layers/refreshed-resource.js';
import type { ConfigSchema, SchemaOutput } from '../../config/schemas/config-schema.js';
import { addMember, unlessMock } from '../members.js';
import { getNacosToken, type ModuleChoice } from '../nacos-token.js';

/** What `refreshable()` provides. A subclass makes a typed token: `class Database extends Refreshable<Pool> {}`. */
export abstract class Refreshable<T> {
  /** The object for the newest settings that `create` took. Read it for each use, and do not keep it. */
  declare readonly current: T;
}

export interface RefreshableOptions<T, S extends ConfigSchema = ConfigSchema> extends ModuleChoice {
  provide: InjectionToken;
  /** A change at or below this key makes a new object. */
  prefix: string;
  /** Checks and types the settings. An edit that fails it is rejected. Without it, they are read as `get` reads them. */
  schema?: S;
  /** Providers that `create` gets after the settings. */
  inject?: FactoryProvider['inject'];
  /** If it throws at the start, the start fails. Later the old object stays, and it is tried again. */
  // oxlint-disable-next-line typescript/no-explicit-any -- As in Nest's own `useFactory`.
  create: (settings: SchemaOutput<S>, ...injected: any[]) => T | Promise<T>;
  /** Called once for each object: `graceMs` after it was replaced, or at shutdown. */
  dispose?: (resource: T) => unknown;
  /** How long a replaced object stays usable. Make it longer than your longest request. Default: 10,000. */
  graceMs?: number;
}

const DEFAULT_GRACE_MS = 10_000;

const optionsSchema = section({
  provide: v.custom(Boolean, 'must be a class, a text or a symbol'),
  prefix: v.string('must be text'),
  schema: v.optional(v.unknown()),
  inject: v.optional(listOf(v.unknown())),
  create: callback(),
  dispose: v.optional(callback()),
  graceMs: v.optional(durationMs),
  module: v.optional(text),
});

/** A provider of an object that is made again when its settings change, such as a pool or an SDK's client. */
export function refreshable<T, S extends ConfigSchema = ConfigSchema>(
  options: RefreshableOptions<T, S>,
): FactoryProvider<Refreshable<T>> {
  checkInput(optionsSchema, options, (path) => `refreshable(): the ${path ? `option ${path}` : 'options'}`);
  const { provide, prefix, schema, inject = [], dispose, graceMs = DEFAULT_GRACE_MS, module } = options;
  const owner = `refreshable(${typeof provide === 'function' ? provide.name : String(provide)})`;
  const binding = { key: prefix, schema, owner, adviceIfAbsent: '. Set it in a document or in config.defaults' };
  const isSubclass = typeof provide === 'function' && provide.prototype instanceof Refreshable;

  const useFactory = async (client: NacosClient, ...injected: unknown[]): Promise<Refreshable<T>> => {
    const provided = Object.create(isSubclass ? provide.prototype : Refreshable.prototype) as Refreshable<T>;
    // A mock has no settings, so the test assigns `current`.
    if (!unlessMock(client)) return provided;
    const create = (settings: unknown): T | Promise<T> => options.create(settings as SchemaOutput<S>, ...injected);
    const live = ConfigManager.liveValuesOf(client.config)!;
    const resource = new RefreshedResource({ binding, graceMs, create, dispose }, live, client.parts.context);
    await resource.start();
    // Not enumerable, so that logging it shows no password.
    return Object.defineProperty(provided, 'current', { get: () => resource.current });
  };
  addMember(useFactory, { module, binding });
  return { provide, inject: [getNacosToken(NacosClient, module), ...inject], useFactory };
}
