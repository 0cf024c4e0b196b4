import { parseObject } from '../../../common/json.js';
import { NacosError } from '../../../common/nacos.error.js';
import type { HttpReply } from '../http-client.js';

/**
 * Opens the `{ code, message, data }` of a v3 reply, which can report a failure with the status 200. It gives `undefined`
 * for the code `absent`.
 */
export function dataIn({ text }: HttpReply, absent?: number): unknown {
  const { code, data } = parseObject(text) ?? {};
  if (code === 0) return data ?? null;
  if (typeof code !== 'number') throw new NacosError('SERVER_ERROR', 'The reply has no code, so it is not from Nacos.');
  if (code === absent) return undefined;
  throw new NacosError('SERVER_ERROR', `Nacos answered with the code ${code}. Its log has the cause.`);
}
