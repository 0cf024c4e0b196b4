import type { AxiosRequestConfig } from 'axios';
import { pipeline, type Readable, Transform } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import type { Message } from '../../common/http/sender.js';
import { bodyTooLargeError, contentTooLargeError, hideSecrets } from './axios-errors.js';

/** As in axios, progress is reported three times a second, and at the end. */
const REPORT_EVERY_MS = 333;
const SLICES_PER_SECOND = 10;

/** In axios, -1 means none. */
export function readLimit(limit = -1): number {
  return limit > -1 ? limit : Infinity;
}

export function limitStream(body: Readable, limit: number): Readable {
  if (limit === Infinity) return body;
  return watch(body, Infinity, (loaded) => (loaded > limit ? hideSecrets(contentTooLargeError(limit)) : undefined));
}

/** For `maxRate`, the progress callbacks, and the `maxBodyLength` of a stream. */
export function createMeter(config: AxiosRequestConfig, requestBody: Message['body']): Message['meter'] {
  const { maxRate, onUploadProgress, onDownloadProgress } = config;
  const uploadLimit = requestBody && !Buffer.isBuffer(requestBody) ? readLimit(config.maxBodyLength) : Infinity;
  if (!maxRate && !onUploadProgress && !onDownloadProgress && uploadLimit === Infinity) return undefined;
  const [uploadRate, downloadRate] = Array.isArray(maxRate) ? maxRate : [maxRate, maxRate];
  return (body, direction, total) => {
    const isUpload = direction === 'upload';
    const onProgress = isUpload ? onUploadProgress : onDownloadProgress;
    const startedAt = performance.now();
    let reported = { loaded: 0, at: -Infinity };
    return watch(body, (isUpload ? uploadRate : downloadRate) || Infinity, (loaded, isLast) => {
      if (isUpload && loaded > uploadLimit) return bodyTooLargeError();
      const at = performance.now();
      const bytes = loaded - reported.loaded;
      if (!onProgress || bytes === 0 || (!isLast && at - reported.at < REPORT_EVERY_MS)) return undefined;
      reported = { loaded, at };
      const rate = Math.round((1000 * loaded) / Math.max(at - startedAt, 1));
      const share = total && { total, progress: loaded / total, estimated: (total - loaded) / rate };
      onProgress({ loaded, bytes, rate, lengthComputable: Boolean(total), [direction]: true, ...share });
      return undefined;
    });
  };
}

/** Passes a body on at `rate` bytes a second at most. An error that `onBytes` returns ends it. */
function watch(
  body: Readable,
  rate: number,
  onBytes: (loaded: number, isLast: boolean) => Error | undefined,
): Readable {
  let loaded = 0;
  const sliceBytes = Math.ceil(rate / SLICES_PER_SECOND);
  const pass = async (chunk: Buffer, isLast = false): Promise<void> => {
    const slice = chunk.subarray(0, sliceBytes);
    const error = onBytes((loaded += slice.length), isLast);
    if (error) throw error;
    if (slice.length > 0) watched.push(slice);
    if (rate < Infinity) await delay((1000 * slice.length) / rate);
    if (slice.length < chunk.length && !watched.destroyed) return pass(chunk.subarray(slice.length));
  };
  const watched: Transform = new Transform({
    transform: (chunk: Buffer, _encoding, done) => void pass(chunk).then(() => done(), done),
    flush: (done) => void pass(Buffer.alloc(0), true).then(() => done(), done),
  });
  // A failure reaches the reader through the last stream.
  return pipeline(body, watched, () => undefined);
}
