import { hasCode } from '../../lib/common/nacos.error.js';

/** For a read that only checks a write. An account that may only write, or a closed HTTP port, must not prevent the write. */
export async function unlessHidden<T>(read: Promise<T>): Promise<T | 'hidden'> {
  try {
    return await read;
  } catch (error) {
    if (hasCode(error, 'FORBIDDEN', 'NOT_SUPPORTED', 'UNAVAILABLE', 'SERVER_ERROR')) return 'hidden';
    throw error;
  }
}
