import axios, { AxiosHeaders, type AxiosRequestConfig, type AxiosResponse } from 'axios';
import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { frameHeaders, readReply, type Send, type Sender, watchUpload } from '../../common/http/sender.js';
import { formatUrl } from '../http/redirects.js';

/** The options that need axios's own adapter to open the connection, or to move the bytes. */
const CONNECTION_OPTIONS = [
  'proxy',
  'httpVersion',
  'socketPath',
  'lookup',
  'family',
  'transport',
  'insecureHTTPParser',
  'maxRate',
  'onUploadProgress',
  'onDownloadProgress',
] as const;

/** With these it only moves bytes. Framing, redirects, decompression, limits and errors stay those of every other call. */
const BYTES_ONLY = { responseType: 'stream', decompress: false, maxRedirects: 0, validateStatus: null } as const;

/** Gives nothing for a request that our own sender can carry. */
export function sendThroughAxios(config: AxiosRequestConfig, sender: Sender): Send | undefined {
  const given = CONNECTION_OPTIONS.filter((name) => config[name]);
  if (given.length === 0) return undefined;
  const { httpAgent = sender.httpAgent, httpsAgent = sender.httpsAgent, http2Options, allowedSocketPaths } = config;
  const options = { ...BYTES_ONLY, proxy: false as const, httpAgent, httpsAgent, http2Options, allowedSocketPaths };
  for (const name of given) Reflect.set(options, name, config[name]);
  return (origin, message, owner) =>
    new Promise((resolve, reject) => {
      const { method, body: data } = message;
      const controller = new AbortController();
      const fail = (error: Error): void => {
        reject(error);
        controller.abort();
        releaseUpload?.();
      };
      owner.onAbort = fail;
      const framed = frameHeaders(message);
      const releaseUpload = data && !Buffer.isBuffer(data) ? watchUpload(data, framed, fail) : undefined;
      // HTTP/2 frames a body by itself.
      if (Number(config.httpVersion) === 2) delete framed['transfer-encoding'];
      const headers = new AxiosHeaders(framed as Record<string, string>).set('User-Agent', false, false);
      const receive = ({ status, statusText, request, ...reply }: AxiosResponse<Readable>): void => {
        owner.request = releaseUpload ? request.on('close', releaseUpload) : request;
        const received = (reply.headers as AxiosHeaders).toJSON() as IncomingHttpHeaders;
        const raw = { status, statusText, headers: received, body: reply.data, request };
        readReply(raw, request.res ?? request, message, owner, resolve, fail);
      };
      const url = formatUrl({ origin, message });
      const sent = { ...options, url, method, headers, data, signal: controller.signal };
      axios.getAdapter('http')(sent).then(receive).catch(fail);
    });
}
