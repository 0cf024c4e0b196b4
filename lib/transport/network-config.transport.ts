import { Subject } from 'rxjs';
import type { Connection } from '../common/connection.js';
import { hasCode, NacosError } from '../common/nacos.error.js';
import type { RequestRunner } from './link/request-runner.js';
import type { Session } from './link/session.js';
import { sendAdmin } from './open-api/admin-request.js';
import { buildRowRequest, type DocumentRow, parseRow } from './open-api/document-row.js';
import type { NodeClient } from './open-api/node-client.js';
import { describeDocument, type DocumentKey, type StoredDocument } from './protocol/document.js';
import type { DocumentVariant } from './protocol/gray.js';
import { casConflict } from './server-errors.js';
import { kindOf } from './transport.error.js';
import type { DocumentDetails, DocumentWrite } from './transport.js';

/** The requests for one document, in one protocol. */
export interface DocumentApi<S extends Session = Session> {
  read(node: NodeClient<S>, key: DocumentKey, tag?: string): Promise<StoredDocument | undefined>;
  publish(node: NodeClient<S>, key: DocumentKey, write: DocumentWrite): Promise<void>;
  remove(node: NodeClient<S>, key: DocumentKey): Promise<void>;
  stopGray(node: NodeClient<S>, key: DocumentKey, variant: DocumentVariant): Promise<void>;
}

/** What config over gRPC and over HTTP share. Each adds its own way to listen. */
export abstract class NetworkConfigTransport<S extends Session> {
  readonly changed$ = new Subject<DocumentKey>();
  readonly connection: Connection;

  constructor(
    protected readonly runner: RequestRunner<S>,
    private readonly api: DocumentApi<S>,
  ) {
    this.connection = runner.link;
  }

  read(key: DocumentKey, tag?: string): Promise<StoredDocument | undefined> {
    return this.runner.call('config.read', (node) => this.api.read(node, key, tag));
  }

  async readBase(key: DocumentKey): Promise<StoredDocument | undefined> {
    const stored = await this.read(key);
    if (!stored?.variant) return stored;
    const row = await this.runner.call('config.describe', (node) => readRow(node, key));
    if (row === undefined) return undefined;
    if (row === null || row.isDecrypted) {
      const message =
        `This client gets a gray variant of ${describeDocument(key)}, and the admin API of Nacos does not give it the base. ` +
        'Log in with an account that may read the document, or read it on a host that the gray release leaves out.';
      throw new NacosError('NOT_SUPPORTED', message);
    }
    const { content, md5, type, encryptedDataKey } = row;
    return { content, md5, type, encryptedDataKey };
  }

  /** Only the admin API tells the description. Where it cannot be used, a read still gives the type. */
  async describe(key: DocumentKey): Promise<DocumentDetails | undefined> {
    const row = await this.runner.call('config.describe', (node) => this.readDetails(node, key));
    return row === null ? this.read(key) : row && { type: row.type, attributes: row.attributes, row };
  }

  publish(key: DocumentKey, write: DocumentWrite): Promise<void> {
    const publish = (node: NodeClient<S>): Promise<void> =>
      this.api.publish(node, key, write).catch((error: unknown) => {
        // A publish with a `casMd5` that changed no row has lost the comparison.
        throw write.casMd5 && kindOf(error) === 'no-row-changed' ? casConflict() : error;
      });
    // If the first try arrived, a second would report a conflict with our own write.
    return this.runner.call('config.publish', publish, { repeatable: !write.casMd5 });
  }

  remove(key: DocumentKey): Promise<void> {
    return this.runner.call('config.remove', (node) => this.api.remove(node, key));
  }

  stopGray(key: DocumentKey, variant: DocumentVariant): Promise<void> {
    return this.runner.call('config.stopGray', (node) =>
      this.api.stopGray(node, key, variant).catch((error: unknown) => {
        if (kindOf(error) !== 'no-such-variant') throw error;
      }),
    );
  }

  protected readDetails(node: NodeClient, key: DocumentKey): Promise<DocumentRow | undefined | null> {
    return readRow(node, key);
  }
}

/** It also gives `null` if this server has no admin API, or does not let this account use it. */
async function readRow(node: NodeClient, key: DocumentKey): Promise<DocumentRow | undefined | null> {
  try {
    return parseRow(await sendAdmin(node, buildRowRequest(key)), key);
  } catch (error) {
    if (hasCode(error, 'NOT_SUPPORTED', 'FORBIDDEN', 'INVALID_ARGUMENT', 'SERVER_ERROR')) return null;
    throw error;
  }
}
