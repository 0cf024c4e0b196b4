import type { FactoryProvider, InjectionToken } from '@nestjs/common';
import { NacosClient } from '../../client/nacos-client.js';
import { NacosError } from '../../common/nacos.error.js';
import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import { ConfigManager } from '../../config/config.manager.js';
import { RefreshedResource } from '../../config/layers/refreshed-resource.js';
import type { ConfigSchema, SchemaOutput } from '../../config/schemas/config-schema.js';
import { getNacosToken } from '../nacos-token.js';
import { BOUND_MEMBERS } from './class-metadata.js';

/** What `refreshable()` provides. A subclass makes a typed token: `class Database extends Refreshable<Pool> {}`. */
export abstract class Refreshable<T> {
  /** The object for the newest settings that `create` took. Read it for each use, and do not keep it. */
  declare readonly current: T;
}

export interface RefreshableOptions<T, S extends ConfigSchema = ConfigSchema> {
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
  /** The `name` of the `NacosModule` to read from. Default: the one with no name. */
  module?: string;
}

const DEFAULT_GRACE_MS = 10_000;
const OPTION_NAMES = ['provide', 'prefix', 'schema', 'inject', 'create', 'dispose', 'graceMs', 'module'];

/** A provider of an object that is made again when its settings change, such as a pool or an SDK's client. */
export function refreshable<T, S extends ConfigSchema = ConfigSchema>(
  options: RefreshableOptions<T, S>,
): FactoryProvider<Refreshable<T>> {
  checkOptions(options);
  const { provide, prefix, schema, inject = [], dispose, graceMs = DEFAULT_GRACE_MS, module } = options;
  const owner = `refreshable(${typeof provide === 'function' ? provide.name : String(provide)})`;
  const binding = { key: prefix, schema, owner };

  const useFactory = async ({ config, parts }: NacosClient, ...injected: unknown[]): Promise<Refreshable<T>> => {
    const create = (settings: unknown): T | Promise<T> => options.create(settings as SchemaOutput<S>, ...injected);
    const live = ConfigManager.liveValuesOf(config);
    if (!live)
      throw new NacosError('INVALID_ARGUMENT', 'refreshable() cannot run on a mock. Import NacosTestingModule.');
    const resource = new RefreshedResource({ binding, graceMs, create, dispose }, live, parts.context);
    await resource.start();
    const isSubclass = typeof provide === 'function' && provide.prototype instanceof Refreshable;
    // Not enumerable, so that logging it shows no password.
    return Object.create(isSubclass ? provide.prototype : Refreshable.prototype, {
      current: { get: () => resource.current },
    }) as Refreshable<T>;
  };
  BOUND_MEMBERS.add(useFactory, { module, property: undefined, spec: binding });
  return { provide, inject: [getNacosToken(NacosClient, module), ...inject], useFactory };
}

function checkOptions<T, S extends ConfigSchema>(options: RefreshableOptions<T, S>): void {
  const check = (isRight: boolean, rule: string): void => {
    if (!isRight) throw new NacosError('INVALID_ARGUMENT', `refreshable(): ${rule}.`);
  };
  const hasKnownNames = Object(options) === options && Object.keys(options).every((n) => OPTION_NAMES.includes(n));
  check(hasKnownNames, `the options are { ${OPTION_NAMES.join(', ')} }`);
  const { provide, prefix, create, dispose, graceMs = 0 } = options;
  check(Boolean(provide), 'provide must be a class, a text or a symbol');
  check(typeof prefix === 'string', 'prefix must be text');
  check(typeof create === 'function', 'create must be a function');
  check(dispose === undefined || typeof dispose === 'function', 'dispose must be a function');
  check(Number.isFinite(graceMs) && graceMs >= 0 && graceMs <= MAX_TIMER_MS, `graceMs must be 0 to ${MAX_TIMER_MS}`);
}
