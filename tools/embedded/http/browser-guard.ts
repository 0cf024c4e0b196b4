import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import { WireError } from '../../../lib/transport/protocol/messages.js';
import { FilterRefusal } from '../../memory/refusal.js';

/** They keep another page from loading a reply as a script or a style sheet, and the browser from storing it. */
export const BROWSER_HEADERS = {
  'X-Content-Type-Options': 'nosniff',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Cache-Control': 'no-store',
};

/**
 * Over plain HTTP, a page's own GET has no `Origin` and no `Sec-Fetch-*`, and some browsers let the page set
 * `User-Agent`. It still has `Accept-Language`. Node's `fetch` sends that too, but always with `Sec-Fetch-Mode`.
 */
export function isFromBrowser(headers: IncomingHttpHeaders): boolean {
  return (
    /^Mozilla\//i.test(headers['user-agent'] ?? '') ||
    ['origin', 'referer', 'sec-fetch-site'].some((name) => name in headers) ||
    ('accept-language' in headers && !('sec-fetch-mode' in headers))
  );
}

/** Any site can point its own name at 127.0.0.1 (DNS rebinding). The browser then lets its pages read our replies. */
export function checkLoopbackHost({ host = '' }: IncomingHttpHeaders, ownName: string): void {
  const name = host.replace(/:\d*$/, '').toLowerCase();
  const isAddress = isIP(name.replace(/^\[(.*)\]$/, '$1')) !== 0;
  const isLocalName = /^([\w.-]+\.)?localhost\.?$/.test(name);
  if (isAddress || isLocalName || name === ownName.toLowerCase()) return;
  throw new FilterRefusal(WireError.forbidden, 'In a browser, open this server as localhost or by its IP address.');
}

/** Any web page may post a form to a loopback port, and so write to the developer's config files. */
export function checkOrigin(headers: IncomingHttpHeaders, { allowOwn }: { allowOwn: boolean }): void {
  const { origin, host, 'sec-fetch-site': site = 'none' } = headers;
  const isOwn = allowOwn && (origin === `http://${host}` || origin === `https://${host}`);
  if ((origin !== undefined && !isOwn) || (site !== 'none' && site !== 'same-origin')) {
    throw new FilterRefusal(WireError.forbidden, 'Requests from web pages are refused.');
  }
}
