import type { Lifetime } from '../common/lifetime.js';
import type { Log } from '../common/log.js';
import type { NacosSettings } from '../client/options/settings.js';
import type { CacheFolder } from '../storage/cache-folder.js';
import type { StandIn } from './stand-in.js';

/** What all providers of one `NacosModule` share. */
export class ModuleContext {
  constructor(
    /** `undefined` for the app's main module. */
    readonly name: string | undefined,
    readonly settings: NacosSettings,
    readonly lifetime: Lifetime,
    readonly log: Log,
    readonly cache: CacheFolder,
    /** Only in a unit test. */
    readonly standIn?: StandIn,
  ) {}

  /** The last hook, so that config and discovery still work in the host's own teardown. */
  onApplicationShutdown(): Promise<void> {
    return this.lifetime.close();
  }
}
