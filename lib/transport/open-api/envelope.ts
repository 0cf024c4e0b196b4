import { parseObject } from '../../common/json.js';
import { NacosError } from '../../common/nacos.error.js';
import type { HttpReply } from './http-client.js';

export const V3_NOT_FOUND = 20_004;

/** The v3 API reports success as 0. The few v1 routes that have an envelope report it as 200. */
const SUCCESS_CODES: ReadonlySet<unknown> = new Set([0, 200]);

/**
 * Opens a reply of the form `{ code, message, data }`, which can report a failure with the status 200. It gives `undefined`
 * for the code `absent`.
 */
export function dataIn({ text }: HttpReply, absent?: number): unknown {
  const { code, data } = parseObject(text) ?? {};
  if (SUCCESS_CODES.has(code)) return data ?? null;
  if (typeof code !== 'number') throw new NacosError('SERVER_ERROR', 'The reply has no code, so it is not from Nacos.');
  if (code === absent) return undefined;
  throw new NacosError('SERVER_ERROR', `Nacos answered with the code ${code}. Its log has the cause.`);
}
