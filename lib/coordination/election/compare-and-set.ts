import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { DocumentKey } from '../../transport/protocol/document.js';
import { LEASE_GROUP } from '../../transport/protocol/names.js';
import type { ConfigTransport } from '../../transport/transport.js';

/** Matches no content. Nacos creates a missing document whatever the MD5, so a write with it can only create. */
export const IMPOSSIBLE_MD5 = '0'.repeat(32);

/** The first write may create the document, and Nacos can report success for a creation that lost a race. */
const CHECK_WRITES = 3;
const NEED = 'Elections and locks need a server that obeys casMd5: Nacos 2 or later, and 2.3 or later over HTTP.';

/** Conditional writes, and the check that the server really obeys their condition. */
export class CompareAndSet {
  private check?: Promise<void>;

  constructor(
    private readonly transport: ConfigTransport,
    private readonly namespace: string,
  ) {}

  /** `false` if the document has another MD5. After a throw, the write may or may not have happened. */
  async write(key: DocumentKey, casMd5: string, content: string): Promise<boolean> {
    try {
      await this.transport.publish(key, { content, type: 'json', casMd5 });
      return true;
    } catch (error) {
      if (hasCode(error, 'CAS_CONFLICT')) return false;
      throw hasCode(error, 'NOT_SUPPORTED') ? new NacosError(error.code, `${NEED} ${error.message}`) : error;
    }
  }

  /** Rejects unless the server turns down a write with a wrong MD5. It asks only once, since the server logs each conflict. */
  checkServer(): Promise<void> {
    return (this.check ??= this.writeUntilConflict().catch((error: unknown) => {
      this.check = undefined;
      throw error;
    }));
  }

  private async writeUntilConflict(): Promise<void> {
    const key = { dataId: 'cas-check', group: LEASE_GROUP, namespace: this.namespace };
    const content = JSON.stringify({ purpose: 'nacos-nest checks here that the server obeys casMd5.' });
    for (let writes = 0; writes < CHECK_WRITES; writes++) if (!(await this.write(key, IMPOSSIBLE_MD5, content))) return;
    throw new NacosError('NOT_SUPPORTED', `${NEED} This one accepted a write with a wrong MD5.`);
  }
}
