import { expect, it } from '@jest/globals';
import { startBackend } from '../../calls/helpers.js';
import { DOCUMENT, http } from '../embedded/helpers.js';
import { startApp, startNacos } from '../../support/app.js';
import { eventually } from '../../support/wait.js';
import {
  documentRoute,
  editorOf,
  expectLines,
  expectTexts,
  follow,
  newPage,
  openConsole,
  REBOUND_HOST,
} from './browser.js';

it('shows names and content as text, and its policy stops markup that gets in', async () => {
  const markup = '<img/src=x/onerror=document.title=1>';
  const nacos = await startNacos();
  await nacos.publish('page.html', markup);
  const { naming } = await startApp({ serverAddr: nacos.serverAddr });
  await naming.registerInstance(markup, { ip: '127.0.0.1', port: 7001, metadata: { [markup]: markup } });
  const page = await openConsole(nacos, documentRoute('page.html'));
  await expectLines(page, [markup]);
  await follow(page, 'Services');
  await follow(page, markup);
  await expectTexts(page.locator('.pair'), [`${markup}=${markup}`]);
  expect([await page.locator('img').count(), await page.title()]).toEqual([0, `${markup} · Nacos`]);

  const other = await newPage();
  await other.goto(nacos.consoleUrl);
  await expect(other.evaluate(() => (document.body.innerHTML = '<b>bold</b>'))).rejects.toThrow('TrustedHTML');
});

it('lets a page of another origin neither read, write nor frame it', async () => {
  const nacos = await startNacos();
  await nacos.publish('app.yaml', 'secret: 1');
  const site = await startBackend((_, response) => response.writeHead(200, { 'Content-Type': 'text/html' }).end('<p>'));
  const page = await newPage();
  await page.goto(`http://127.0.0.1:${site.port}/`);
  const form = new URLSearchParams({ ...DOCUMENT, dataId: 'new.yaml', content: 'a: 1', type: 'yaml' }).toString();

  const results = await page.evaluate(
    async ([base, fields]) => {
      const post = { method: 'POST', body: new URLSearchParams(fields) };
      const headers = { 'x-nacos-console': '1' };
      const tries = await Promise.allSettled([
        fetch(`${base}console/api/documents`, { headers }),
        fetch(`${base}v1/cs/configs?dataId=app.yaml&group=DEFAULT_GROUP`),
        fetch(`${base}console/api/publish`, { ...post, headers }),
        fetch(`${base}console/api/publish`, { ...post, mode: 'no-cors' }),
        fetch(`${base}v1/cs/configs`, { ...post, mode: 'no-cors' }),
      ]);
      return tries.map(({ status }) => status);
    },
    [nacos.consoleUrl, form],
  );
  expect(results).toEqual(Array(5).fill('rejected'));
  expect((await http(nacos, 'GET /v1/cs/configs', { ...DOCUMENT, dataId: 'new.yaml' })).status).toBe(404);

  const messages: string[] = [];
  page.on('console', (message) => messages.push(message.text()));
  await page.setContent(`<iframe src="${nacos.consoleUrl}"></iframe><a href="${nacos.consoleUrl}">Console</a>`);
  await eventually(() => messages.some((text) => text.includes('frame-ancestors')));
  await follow(page, 'Console');
  await follow(page, 'app.yaml');
  await editorOf(page).waitFor();
});

it('gives nothing to a page whose name has been rebound to loopback', async () => {
  const nacos = await startNacos();
  await nacos.publish('app.yaml', 'secret: 1');
  const page = await newPage();
  expect((await page.goto(`http://${REBOUND_HOST}:${nacos.port}/nacos/`))?.status()).toBe(403);
  const reply = await page.evaluate(async () => {
    const response = await fetch('/nacos/v1/cs/configs?dataId=app.yaml&group=DEFAULT_GROUP', {
      referrerPolicy: 'no-referrer',
    });
    return response.text();
  });
  expect(reply).toContain('open this server as localhost');
});
