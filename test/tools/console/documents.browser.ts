import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import type { EmbeddedNacos } from '../../../tools/embedded/index.js';
import { NacosValue } from '../../../lib/index.js';
import { DOCUMENT, http } from '../embedded/helpers.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { tempDir } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';
import {
  confirm,
  documentRoute,
  editorOf,
  expectLines,
  expectTexts,
  follow,
  openConsole,
  press,
  publishText,
  replaceText,
  shows,
} from './browser.js';

async function served(nacos: EmbeddedNacos, key = {}) {
  const { status, text } = await http(nacos, 'GET /v1/cs/configs', { ...DOCUMENT, ...key });
  return status === 200 ? text : undefined;
}

async function openDocument(content: string, dataId = 'app.yaml') {
  const nacos = await startNacos();
  await nacos.publish(dataId, content);
  const page = await openConsole(nacos, documentRoute(dataId));
  await editorOf(page).waitFor();
  return { nacos, page, dialog: page.getByRole('dialog') };
}

describe('an edit', () => {
  it.each(TRANSPORTS)('reaches a running Nest app over %s, and so does its rollback', async (transport) => {
    @Injectable()
    class Limits {
      @NacosValue('limit') limit!: number;
    }
    const { nacos, page, dialog } = await openDocument('limit: 1');
    const { app } = await startApp(
      { appName: 'app', serverAddr: nacos.serverAddr, transport },
      { providers: [Limits] },
    );

    await replaceText(page, 'limit: 2');
    await press(page, 'Review and publish');
    await expectTexts(dialog.locator('.cm-deletedLine'), ['limit: 1']);
    await expectTexts(dialog.locator('.cm-changedLine'), ['limit: 2']);
    expect(await served(nacos)).toBe('limit: 1');
    await confirm(page, 'Publish');
    await eventually(() => app.get(Limits).limit === 2);

    await follow(page, 'Clients');
    await expectTexts(page.locator('tbody td'), [
      'app',
      expect.stringMatching(/^127\.0\.0\.1:\d+$/),
      expect.any(String),
      'Current',
    ]);
    await follow(page, 'History');
    await press(page, 'Roll back to this');
    await confirm(page, 'Roll back');
    await eventually(() => app.get(Limits).limit === 1);
  });

  it('can be found, made and published with the keyboard alone', async () => {
    const nacos = await startNacos();
    await Promise.all(['a', 'app', 'apple'].map((name) => nacos.publish(`${name}.yaml`, 'limit: 1')));
    const page = await openConsole(nacos);
    const keys = async (...names: string[]) => {
      for (const name of names) await page.keyboard.press(name);
    };
    await shows(page, 'apple.yaml');
    await page.keyboard.type('/app');
    await expectTexts(page.locator('.list span[title]'), ['app.yaml', 'apple.yaml']);
    await keys('ArrowDown', 'End', 'ArrowUp', 'Enter');
    await editorOf(page).waitFor();
    // Past the four tabs, the type and the description.
    await keys(...Array(7).fill('Tab'), 'End', '0', 'ControlOrMeta+s');
    await page.getByRole('dialog').waitFor();
    await keys('Escape', '0', 'ControlOrMeta+s');
    await page.getByRole('dialog').waitFor();
    await keys('Enter');
    await shows(page.getByRole('status'), 'Published');
    expect(await served(nacos)).toBe('limit: 100');
    await keys('Tab');
    await expectTexts(page.locator(':focus'), ['Review and publish']);
  });

  it('keeps a BOM and Windows line ends', async () => {
    const { nacos, page } = await openDocument('\uFEFFa: 1\r\nb: 2\r\n');
    await editorOf(page).press('ControlOrMeta+End');
    await page.keyboard.type('c: 中文\n');
    await press(page, 'Review and publish');
    await confirm(page, 'Publish');
    expect(await served(nacos)).toBe('\uFEFFa: 1\r\nb: 2\r\nc: 中文\r\n');
  });

  it('writes the file of a folder, and shows a file that is saved', async () => {
    const dir = tempDir();
    const file = join(dir, 'app.yaml');
    writeFileSync(file, 'a: 1');
    const page = await openConsole(await startNacos({ dir }), documentRoute('app.yaml'));
    await publishText(page, 'a: 2');
    expect(readFileSync(file, 'utf8')).toBe('a: 2');
    writeFileSync(file, 'a: 3');
    await expectLines(page, ['a: 3']);
  });

  it('outlives another view and a reload, and can be undone after it is discarded', async () => {
    const { page } = await openDocument('a: 1');
    await replaceText(page, 'a: 2');
    await follow(page, 'Services');
    await page.reload();
    await follow(page, 'Documents');
    await follow(page, /app.yaml\s*Edited/);
    await expectLines(page, ['a: 2']);
    await press(page, 'Discard edit');
    await expectLines(page, ['a: 1']);
    await editorOf(page).press('ControlOrMeta+z');
    await expectLines(page, ['a: 2']);
  });

  it('outlives a restart of the server', async () => {
    const { nacos, page } = await openDocument('a: 1');
    await replaceText(page, 'a: 2');
    await nacos.close();
    await shows(page, 'The page keeps trying');
    const restarted = await startNacos({ port: nacos.port });
    await restarted.publish('app.yaml', 'a: 1');
    await expectTexts(page.getByRole('alert'), []);
    await press(page, 'Review and publish');
    await confirm(page, 'Publish');
    expect(await served(restarted)).toBe('a: 2');
  });
});

describe('a syntax error', () => {
  it.each([
    ['app.yaml', 'a: 1\nb: 2\n  c: 3\nd: 4', '  c: 3'],
    ['app.json', '{\n"a": 1,\n"b" 2\n}', '"b" 2'],
    ['app.xml', '<a>\n<b>1</b>\n<c>2</d>\n</a>', '<c>2</d>'],
    ['app.properties', 'a=1\nb=2\nc=\\u12\nd=4', 'c=\\u12'],
  ])('in %s is marked at its line, in highlighted text', async (dataId, content, line) => {
    const { page } = await openDocument(content, dataId);
    await shows(page.getByRole('alert'), `${dataId} does not parse at line 3`);
    await expectTexts(page.locator('.error-line'), [line]);
    await shows(page.locator('.code-key'), 'a');
    await press(page, 'Go to line 3');
    await page.keyboard.press('End');
    await page.keyboard.type('!');
    await shows(editorOf(page), `${line}!`);
  });

  it('is not published by Enter, even right after the last key', async () => {
    const { nacos, page, dialog } = await openDocument('a: 1');
    await replaceText(page, 'a: [');
    await page.keyboard.press('ControlOrMeta+s');
    await shows(dialog, 'does not parse');
    await page.keyboard.press('Enter');
    await dialog.waitFor({ state: 'detached' });
    expect(await served(nacos)).toBe('a: 1');
    await press(page, 'Review and publish');
    await confirm(page, 'Publish anyway');
    expect(await served(nacos)).toBe('a: [');
  });
});

describe('a conflict', () => {
  it('keeps the typed text, and merges it with the other edit', async () => {
    const { nacos, page } = await openDocument('a: 1\nb: 1\nc: 1');
    await replaceText(page, 'a: mine\nb: 1\nc: 1');
    await nacos.publish('app.yaml', 'a: 1\nb: 1\nc: theirs');
    await shows(page, 'Your text is kept');
    await expectLines(page, ['a: mine', 'b: 1', 'c: 1']);
    await press(page, 'Merge both edits');
    await press(page, 'Review and publish');
    await confirm(page, 'Publish');
    expect(await served(nacos)).toBe('a: mine\nb: 1\nc: theirs');
  });

  it('on one line keeps both, and warns of the markers', async () => {
    const { nacos, page } = await openDocument('a=1', 'app.properties');
    await replaceText(page, 'a=mine');
    await nacos.publish('app.properties', 'a=theirs');
    await press(page, 'Merge both edits');
    await expectLines(page, ['<<<<<<< your edit', 'a=mine', '=======', 'a=theirs', '>>>>>>> the server']);
    await shows(page.getByRole('alert'), 'Both edits changed these lines');
  });

  it('during the review overwrites nothing that the user has not seen', async () => {
    const { nacos, page, dialog } = await openDocument('a: 1');
    await replaceText(page, 'a: mine');
    await press(page, 'Review and publish');
    await dialog.waitFor();
    await nacos.publish('app.yaml', 'a: theirs');
    await shows(dialog, 'This replaces a change');
    await press(dialog, 'Publish anyway');
    await shows(dialog, 'nothing was written');
    expect(await served(nacos)).toBe('a: theirs');
    await expectTexts(dialog.locator('.cm-deletedLine'), ['a: theirs']);
    await confirm(page, 'Publish anyway');
    expect(await served(nacos)).toBe('a: mine');
  });

  it('does not arise from a new description, which leaves the text to the server', async () => {
    const { nacos, page } = await openDocument('a: 1');
    await page.getByLabel('Description').fill('Limits');
    await nacos.publish('app.yaml', 'a: 2');
    await expectLines(page, ['a: 2']);
    await press(page, 'Review and publish');
    await confirm(page, 'Publish');
    const stored = await http(nacos, 'GET /v1/cs/configs', { ...DOCUMENT, show: 'all' });
    expect(stored.json()).toMatchObject({ content: 'a: 2', desc: 'Limits', type: 'yaml' });
  });
});

describe('the list', () => {
  it('searches names and content in one namespace, and follows the server', async () => {
    const nacos = await startNacos();
    await nacos.publish('db.yaml', 'pool: 5\nurl: postgres://localhost/(orders)');
    await nacos.publish('rates.json', '{}', { group: 'PAYMENTS' });
    await nacos.publish('dev.yaml', 'a: (orders)', { namespace: 'dev' });
    const page = await openConsole(nacos);
    const names = page.locator('.list span[title]');
    await expectTexts(page.locator('.list h2'), ['DEFAULT_GROUP 1', 'PAYMENTS 1']);
    await page.getByRole('searchbox').fill('(ORDERS');
    await expectTexts(names, ['db.yaml']);
    await shows(page.locator('.list code'), 'localhost/(orders)');
    await page.getByLabel('Namespace').selectOption('dev');
    await nacos.publish('new.yaml', 'a: 1', { namespace: 'dev' });
    await expectTexts(names, ['dev.yaml', 'new.yaml']);
  });

  it('offers the documents that an app asks for in vain', async () => {
    const nacos = await startNacos();
    const { config } = await startApp({ appName: 'app', serverAddr: nacos.serverAddr });
    const page = await openConsole(nacos);
    await follow(page, /app.yaml\s*Not published/);
    await publishText(page, 'limit: 3');
    await eventually(() => expect(config.get('limit')).toBe(3));
  });

  it('creates a document, deletes it and restores it', async () => {
    const nacos = await startNacos();
    const key = { dataId: 'rates.json', group: 'PAYMENTS', tenant: 'dev' };
    const page = await openConsole(nacos);
    const dialog = page.getByRole('dialog');
    await press(page, 'New document');
    await dialog.getByLabel('Data ID').fill('my rates.json');
    await press(dialog, 'Create');
    await shows(dialog, "'dataId' is illegal");
    await dialog.getByLabel('Data ID').fill(' rates.json ');
    await dialog.getByLabel('Group').fill('PAYMENTS');
    await dialog.getByLabel('Namespace').fill('dev');
    await confirm(page, 'Create');
    await publishText(page, '{"eur":1}');
    expect(await served(nacos, key)).toBe('{"eur":1}');

    await press(page, 'Delete');
    await confirm(page, 'Delete');
    expect(await served(nacos, key)).toBeUndefined();
    await follow(page, 'Documents');
    await page.getByLabel('Show deleted').check();
    await follow(page, /rates.json\s*Deleted/);
    await press(page, 'Restore');
    await confirm(page, 'Roll back');
    expect(await served(nacos, key)).toBe('{"eur":1}');
  });
});

describe('a gray release', () => {
  it('reaches only its clients until it is promoted, and can be stopped', async () => {
    const { nacos, page, dialog } = await openDocument('limit: 1');
    const options = { appName: 'app', serverAddr: nacos.serverAddr };
    const [plain, canary] = [await startApp(options), await startApp({ ...options, tag: 'canary' })];
    const expectLimits = (...limits: number[]) =>
      eventually(() => expect([plain.config.get('limit'), canary.config.get('limit')]).toEqual(limits));
    const start = async (text: string, audience: string, field: string, rule: string) => {
      await follow(page, 'Content');
      await replaceText(page, text);
      await press(page, 'Review and publish');
      await dialog.getByRole('combobox').selectOption(audience);
      await dialog.getByRole('textbox', { name: field }).fill(rule);
      await confirm(page, 'Publish');
    };

    await start('limit: 2', 'tag', 'Tag', 'canary');
    await expectLimits(1, 2);
    await follow(page, 'Clients');
    await expectTexts(page.locator('tbody td:last-child'), ['Current', 'Current']);
    await expectTexts(page.locator('tbody td:nth-child(3) .badge'), ['Tag: canary']);
    await follow(page, 'Gray releases');
    await press(page, 'Promote');
    await confirm(page, 'Promote');
    await expectLimits(2, 2);

    await start('limit: 3', 'betaIps', 'Addresses', '127.0.0.2, 127.0.0.1');
    await expectLimits(3, 3);
    await follow(page, 'Gray releases');
    await press(page, 'Stop');
    await confirm(page, 'Stop');
    await expectLimits(2, 2);
  });
});
