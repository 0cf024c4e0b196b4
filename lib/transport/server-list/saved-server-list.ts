import type { CacheFolder } from '../../common/storage/cache-folder.js';
import type { Server } from './server.js';

/** The last list that an address server gave, for a start while that server is down. */
export class SavedServerList {
  constructor(
    private readonly cache: CacheFolder,
    private readonly url: string,
  ) {}

  save(servers: readonly Server[]): void {
    this.cache.save(['servers', this.url], servers);
  }

  async load(): Promise<readonly Server[] | undefined> {
    return (await this.cache.load<Server[]>(['servers', this.url]))?.value.map((server) => Object.freeze(server));
  }
}
