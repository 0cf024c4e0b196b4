import { join } from 'node:path';
import { afterAll, beforeAll, expect } from '@jest/globals';
import axe from 'axe-core';
import {
  type Browser,
  type BrowserContext,
  type BrowserContextOptions,
  chromium,
  type Locator,
  type Page,
} from 'playwright-core';
import type { EmbeddedNacos } from '../../../tools/embedded/index.js';
import { DOCUMENT, http } from '../embedded/helpers.js';
import { startNacos } from '../../support/app.js';
import { cleanup } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';

/** A foreign name that leads to loopback, as it does after DNS rebinding. */
export const REBOUND_HOST = 'rebound.test';

const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--no-proxy-server',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  // No other name resolves, so the page has no network.
  `--host-resolver-rules=MAP ${REBOUND_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`,
];

let browser: Browser;
/** Most tests share it, since a new one is slow to start. Each has a server of its own, and so its own storage. */
let sharedContext: BrowserContext | undefined;

beforeAll(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: FLAGS });
});
afterAll(() => browser.close());

function newContext(options?: BrowserContextOptions) {
  return browser.newContext({ locale: 'en-US', viewport: { width: 1200, height: 700 }, ...options });
}

export async function newPage(options?: BrowserContextOptions) {
  const context = options ? await newContext(options) : (sharedContext ??= await newContext());
  const page = await context.newPage();
  cleanup(() => page.close());
  page.setDefaultTimeout(20_000);
  return page;
}

/** Opens the console. The test fails if the page throws, breaks its security policy, or asks another origin. */
export async function openConsole(nacos: EmbeddedNacos, route = {}, options?: BrowserContextOptions) {
  const page = await newPage(options);
  const faults: string[] = [];
  page.on('pageerror', ({ message }) => faults.push(message));
  page.on('console', (message) => {
    // Chromium logs each reply with an error status too.
    if (message.type() === 'error' && !message.text().startsWith('Failed to load resource'))
      faults.push(message.text());
  });
  page.on('request', (request) => {
    if (!request.url().startsWith(nacos.consoleUrl)) faults.push(request.url());
  });
  cleanup(() => expect(faults).toEqual([]));
  await page.goto(`${nacos.consoleUrl}#${new URLSearchParams(route).toString()}`);
  return page;
}

export async function openDocument(content: string, dataId = 'app.yaml') {
  const nacos = await startNacos();
  await nacos.publish(dataId, content);
  const page = await openConsole(nacos, documentRoute(dataId));
  await editorOf(page).waitFor();
  return { nacos, page, dialog: page.getByRole('dialog') };
}

export async function served(nacos: EmbeddedNacos, key = {}) {
  const { status, text } = await http(nacos, 'GET /v1/cs/configs', { ...DOCUMENT, ...key });
  return status === 200 ? text : undefined;
}

export async function logIn(page: Page, { username, password }: { username: string; password: string }) {
  await page.getByLabel('User name').fill(username);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}

export function documentRoute(name: string, tab = 'content') {
  return { view: 'documents', group: 'DEFAULT_GROUP', name, tab };
}

export function serviceRoute(name: string) {
  return { view: 'services', group: 'DEFAULT_GROUP', name };
}

export function editorOf(page: Page) {
  return page.getByRole('textbox', { name: /^(Content|内容)$/ });
}

export function press(scope: Page | Locator, name: string) {
  return scope.getByRole('button', { name, exact: true }).click();
}

export function follow(page: Page, name: string | RegExp) {
  return page.getByRole('link', { name }).first().click();
}

export function shows(scope: Page | Locator, text: string | RegExp) {
  return scope.getByText(text).first().waitFor();
}

export async function replaceText(page: Page, text: string) {
  await editorOf(page).focus();
  await page.keyboard.press('ControlOrMeta+a');
  await page.keyboard.insertText(text);
}

/** Confirms the open dialog, and waits until it has closed. */
export async function confirm(page: Page, name: string) {
  await press(page.getByRole('dialog'), name);
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

export async function publishText(page: Page, text: string) {
  await replaceText(page, text);
  await press(page, 'Review and publish');
  await confirm(page, 'Publish');
}

export function expectTexts(locator: Locator, expected: unknown[]) {
  return eventually(async () => expect(await locator.allTextContents()).toEqual(expected));
}

export function expectLines(page: Page, expected: string[]) {
  return expectTexts(editorOf(page).locator('.cm-line'), expected);
}

/** Nothing is wider than the window, and no short word is broken. With `SCREENSHOTS` set to a folder, it saves a picture. */
export async function checkLayout(page: Page, name: string) {
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
  const faults = await page.evaluate(() => {
    const wide = [...document.querySelectorAll('html, .scroll, dialog')].filter(
      (one) => one.scrollWidth > one.clientWidth,
    );
    const broken: string[] = [];
    for (const cell of document.querySelectorAll('td, td *')) {
      for (const node of [...cell.childNodes].filter(({ nodeType }) => nodeType === Node.TEXT_NODE)) {
        for (const { 0: word, index } of node.textContent!.matchAll(/(?<![\w.])[\w.]{2,24}(?![\w.])/g)) {
          const range = new Range();
          range.setStart(node, index);
          range.setEnd(node, index + word.length);
          if (range.getClientRects().length > 1) broken.push(word);
        }
      }
    }
    return [...wide.map((one) => `too wide: ${one.tagName} ${one.className}`), ...broken];
  });
  expect([name, faults]).toEqual([name, []]);
}

/** Checks the layout, and what is on the screen with axe. */
export async function checkScreen(page: Page, name: string) {
  await checkLayout(page, name);
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>(
    `axe.run({ preload: false, resultTypes: ['violations'] })`,
  );
  const problems = violations.map(({ id, nodes }) => `${name}: ${id}: ${nodes[0]?.html}`);
  expect(problems).toEqual([]);
}
