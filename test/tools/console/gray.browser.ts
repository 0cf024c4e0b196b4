import { expect, it } from '@jest/globals';
import type { Page } from 'playwright-core';
import { startApp } from '../../support/app.js';
import { eventually } from '../../support/wait.js';
import {
  confirm,
  expectLines,
  expectTexts,
  follow,
  openDocument,
  press,
  replaceText,
  served,
  shows,
} from './browser.js';

const BASE = 'limit: 1\nb: 1\nfix: no';
const GRAY = 'limit: 2\nb: 1\nfix: no';
const CANARY = { tag: 'canary' };

async function reviewFor(page: Page, text: string, audience: 'tag' | 'betaIps', rule: string) {
  await follow(page, 'Content');
  await replaceText(page, text);
  await press(page, 'Review and publish');
  const dialog = page.getByRole('dialog');
  await dialog.getByRole('combobox').selectOption(audience);
  await dialog.getByRole('textbox', { name: audience === 'tag' ? 'Tag' : 'Addresses' }).fill(rule);
}

async function openWithCanary() {
  const opened = await openDocument(BASE);
  await opened.nacos.publish('app.yaml', GRAY, CANARY);
  await startApp({ appName: 'app', serverAddr: opened.nacos.serverAddr, ...CANARY });
  await shows(opened.page, /Gray releases\s*1/);
  await shows(opened.page, /Clients\s*1$/);
  return opened;
}

it('reaches only its clients until it is promoted, and can be stopped', async () => {
  const { nacos, page, dialog } = await openDocument('limit: 1');
  const options = { appName: 'app', serverAddr: nacos.serverAddr };
  const [plain, canary] = [await startApp(options), await startApp({ ...options, ...CANARY })];
  const expectLimits = (...limits: number[]) =>
    eventually(() => expect([plain.config.get('limit'), canary.config.get('limit')]).toEqual(limits));

  await reviewFor(page, 'limit: 2', 'tag', 'canary');
  await shows(dialog, 'Clients that get it: 1 / 2');
  await confirm(page, 'Publish');
  await expectLimits(1, 2);
  await follow(page, 'Clients');
  await expectTexts(page.locator('tbody td:nth-child(4)'), ['Received', 'Received']);
  await expectTexts(page.locator('tbody td:nth-child(3) .badge'), ['Tag: canary']);
  await follow(page, 'Gray releases');
  await press(page, 'Promote');
  await confirm(page, 'Promote');
  await expectLimits(2, 2);

  await reviewFor(page, 'limit: 3', 'betaIps', '127.0.0.2，127.0.0.1');
  await shows(dialog, 'Clients that get it: 2 / 2');
  await confirm(page, 'Publish');
  await expectLimits(3, 3);
  await follow(page, 'Gray releases');
  await press(page, 'Stop');
  await confirm(page, 'Stop');
  await expectLimits(2, 2);
});

it('warns of a tag or an address that no client has', async () => {
  const { page, dialog } = await openWithCanary();
  for (const [audience, rule] of [
    ['tag', 'canray'],
    ['betaIps', '127.0.0.9'],
  ] as const) {
    await reviewFor(page, 'limit: 3', audience, rule);
    await shows(dialog, 'No client that listens now has this');
    await confirm(page, 'Publish anyway');
    await expectTexts(page.locator('.outcome p'), ['No client that listens now gets your change. ']);
  }
});

it('keeps a later fix of the base when it is promoted', async () => {
  const { nacos, page, dialog } = await openWithCanary();
  await nacos.publish('app.yaml', BASE.replace('no', 'yes'));
  await shows(page, 'fix: yes');
  await follow(page, 'Gray releases');
  await press(page, 'Promote');
  await shows(dialog, 'has changed since this gray release began');
  await dialog.getByLabel('Keep that change').uncheck();
  await shows(dialog, 'That change will be lost');
  await dialog.getByLabel('Keep that change').check();
  await confirm(page, 'Promote');
  expect(await served(nacos)).toBe('limit: 2\nb: 1\nfix: yes');
});

it('warns before its promotion replaces a fix of the same line', async () => {
  const { nacos, page, dialog } = await openWithCanary();
  await nacos.publish('app.yaml', BASE.replace('1', '9'));
  await shows(page, 'limit: 9');
  await follow(page, 'Gray releases');
  await press(page, 'Promote');
  await shows(dialog, 'That change will be lost');
  await expectTexts(dialog.locator(':focus'), ['Cancel']);
});

it('can be amended, and a second edit from the base keeps the first', async () => {
  const { nacos, page, dialog } = await openWithCanary();
  await reviewFor(page, BASE.replace('no', 'yes'), 'tag', 'canary');
  await shows(dialog, 'has a change that your text lacks');
  await confirm(page, 'Publish');
  expect(await served(nacos, CANARY)).toBe('limit: 2\nb: 1\nfix: yes');

  await follow(page, 'Gray releases');
  await press(page, 'Edit');
  await expectLines(page, ['limit: 2', 'b: 1', 'fix: yes']);
  await replaceText(page, 'limit: 3\nb: 1\nfix: no');
  await press(page, 'Review and publish');
  await confirm(page, 'Publish');
  expect([await served(nacos), await served(nacos, CANARY)]).toEqual([BASE, 'limit: 3\nb: 1\nfix: no']);
});

it('is named by each write to the base, which offers to stop it', async () => {
  const { nacos, page, dialog } = await openWithCanary();
  await replaceText(page, 'limit: 5');
  await press(page, 'Review and publish');
  await shows(dialog, '(Tag: canary). Its clients keep their text');
  await confirm(page, 'Publish');
  expect(await served(nacos, CANARY)).toBe(GRAY);

  await press(page, 'Delete');
  await shows(dialog, 'This also stops the gray release (Tag: canary)');
  await confirm(page, 'Cancel');

  await follow(page, 'History');
  await press(page, 'Roll back to this');
  await dialog.getByLabel('Stop it too').check();
  await confirm(page, 'Roll back');
  expect([await served(nacos), await served(nacos, CANARY)]).toEqual([BASE, undefined]);
});

it('is not destroyed by a deletion whose dialog did not show it', async () => {
  const { nacos, page, dialog } = await openDocument(BASE);
  await press(page, 'Delete');
  await dialog.waitFor();
  await nacos.publish('app.yaml', GRAY, CANARY);
  await press(dialog, 'Delete');
  await shows(dialog, 'This also stops the gray release');
  expect(await served(nacos, CANARY)).toBe(GRAY);
});

it('is shown anew if it changes during the review of its promotion, or has ended', async () => {
  const { nacos, page, dialog } = await openWithCanary();
  await follow(page, 'Gray releases');
  await press(page, 'Promote');
  await dialog.waitFor();
  await nacos.publish('app.yaml', 'limit: 7', CANARY);
  await press(dialog, 'Promote');
  await shows(dialog, 'limit: 7');
  await confirm(page, 'Promote');
  expect(await served(nacos)).toBe('limit: 7');

  await nacos.publish('app.yaml', 'limit: 8', CANARY);
  await press(page, 'Promote');
  await dialog.waitFor();
  await nacos.stopGray('app.yaml', CANARY);
  await press(dialog, 'Promote');
  await shows(dialog, 'has already ended');
});
