import { randomBytes } from 'node:crypto';
import type { RouteReply, Routes } from '../http/exchange.js';
import type { Assets } from './assets.js';

const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="4" fill="#1a5fd0"/>' +
  '<path d="M5 12V4l6 8V4" fill="none" stroke="#fff" stroke-width="2" stroke-linejoin="round"/></svg>';

let loading: Promise<Assets> | undefined;

function assets(): Promise<Assets> {
  return (loading ??= import('./assets.js').then(({ loadAssets }) => loadAssets()));
}

function file(type: string, body: string, headers?: Record<string, string>): RouteReply {
  return { body, headers: { 'Content-Type': `${type};charset=UTF-8`, ...headers } };
}

/** The nonce lets the editor add its style sheet. Nothing else inline runs, and no other page can frame this one. */
function policyWith(nonce: string): string {
  return [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src 'self' 'nonce-${nonce}'`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');
}

/** The page and its two files. They hold no data, so they need no login. */
export function pageRoutes(contextPath: string): Routes {
  const page = (): RouteReply => {
    const nonce = randomBytes(16).toString('hex');
    const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Nacos</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<link rel="stylesheet" href="${contextPath}/console/page.css">
<script defer nonce="${nonce}" src="${contextPath}/console/page.js"></script>
<body><noscript>The console needs JavaScript.</noscript></body>
</html>
`;
    return file('text/html', html, { 'Content-Security-Policy': policyWith(nonce) });
  };

  return {
    'GET ': page,
    'GET /index.html': page,
    'GET /console/page.js': async () => file('text/javascript', (await assets()).script),
    'GET /console/page.css': async () => file('text/css', (await assets()).style),
  };
}
