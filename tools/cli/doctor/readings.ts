import { hasCode, type NacosError, toNacosError } from '../../../lib/common/nacos.error.js';
import { type LayerSpec, planLayers } from '../../../lib/config/layers/layer-plan.js';
import type { NacosSettings } from '../../../lib/client/options/settings.js';
import { ABSENT_MD5, type StoredDocument } from '../../../lib/transport/protocol/document.js';
import { DEFAULT_GROUP } from '../../../lib/transport/protocol/names.js';
import type { Transport } from '../../../lib/transport/transport.js';

export interface Reading extends LayerSpec {
  readonly stored?: StoredDocument;
  readonly error?: NacosError;
}

/** The server's answers to the requests that the app makes at its start, except the writes. */
export interface Readings {
  readonly documents: readonly Reading[];
  /** The first rejection of a read, of a listen, and of a lookup. */
  readonly read?: NacosError;
  readonly listen?: NacosError;
  readonly lookUp?: NacosError;
}

/** Used where the app names no document or service. The answer "not found" also shows that we may read. */
const ANY_NAME = 'nacos-nest-doctor';

export async function takeReadings(transport: Transport, settings: NacosSettings): Promise<Readings> {
  const { namespace, config, naming, appName = ANY_NAME } = settings;
  const read = (spec: LayerSpec): Promise<Reading> =>
    transport.config.read(spec.key).then(
      (stored) => ({ ...spec, stored }),
      (error: unknown) => ({ ...spec, error: toNacosError(error) }),
    );
  const errorOf = (request: Promise<unknown>): Promise<NacosError | undefined> =>
    request.then(() => undefined, toNacosError);

  const anyKey = { dataId: ANY_NAME, group: config.group ?? DEFAULT_GROUP, namespace };
  const documents = await Promise.all(planLayers(settings).map(read));
  const asked = documents.length > 0 ? documents : [await read({ key: anyKey, kind: 'optional', refresh: true })];
  const lookUp = await errorOf(transport.naming.query({ name: appName, group: naming.group }));
  // Over HTTP a listen is a long poll, whose rejection nobody waits for. It ends with the connection either way.
  const listens = asked.map(({ key, stored }) => ({ key, md5: stored?.md5 ?? ABSENT_MD5 }));
  const canListen = transport.config.connection !== transport.naming.connection;
  const listen = canListen ? await errorOf(transport.config.listen(listens)) : undefined;
  const rejection = asked.find(({ error }) => hasCode(error, 'FORBIDDEN', 'LOGIN_FAILED'))?.error;
  return { documents, read: rejection ?? (documents.length === 0 ? asked[0]!.error : undefined), listen, lookUp };
}
