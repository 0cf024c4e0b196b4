import { describe, expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { NacosAdmin, NacosValue } from '../../../lib/index.js';
import { DOCUMENT, http } from '../embedded/helpers.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { eventually } from '../../support/wait.js';
import {
  confirm,
  documentRoute,
  editorOf,
  expectLines,
  expectTexts,
  follow,
  openConsole,
  openDocument,
  press,
  publishText,
  replaceText,
  served,
  shows,
} from './browser.js';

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
      'Received',
      '',
    ]);
    await follow(page, 'History');
    await press(page, 'Roll back to this');
    await confirm(page, 'Roll back');
    await eventually(() => app.get(Limits).limit === 1);
  });

  it('is rolled back to the text that NacosAdmin has for its revision', async () => {
    const { nacos, page } = await openDocument('a: 1');
    for (const text of ['a: 2', 'a: 3', 'a: 4']) await nacos.publish('app.yaml', text);
    const admin = (await startApp({ serverAddr: nacos.serverAddr })).app.get(NacosAdmin);
    const revision = await admin.getRevision('app.yaml', '3');
    await shows(page, /History\s*4/);
    await follow(page, 'History');
    await press(page.locator('tbody tr').nth(1), 'Roll back to before this');
    await confirm(page, 'Roll back');
    expect([revision?.content, await served(nacos)]).toEqual(['a: 2', 'a: 2']);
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

  it.each([
    ['yaml', 'a: [', 'a: 1'],
    ['properties', 'a=\\u12', 'a: ['],
  ])('is found in the document with no extension of an app that reads %s', async (fileExtension, bad, good) => {
    const nacos = await startNacos();
    await startApp({ appName: 'orders', serverAddr: nacos.serverAddr, config: { fileExtension } });
    await eventually(() => nacos.listenerCount(`orders.${fileExtension}`) === 1);
    const page = await openConsole(nacos, documentRoute('orders'));
    await replaceText(page, bad);
    await shows(page.getByRole('alert'), `Read as ${fileExtension}`);
    await publishText(page, good);
    expect(await served(nacos, { dataId: 'orders' })).toBe(good);
  });

  it('is shown before a rollback or a promotion, where Enter then cancels', async () => {
    const { nacos, page, dialog } = await openDocument('a: [');
    await nacos.publish('app.yaml', 'a: 1');
    await nacos.publish('app.yaml', 'b: [', { tag: 'canary' });
    for (const [tab, button] of [
      ['History', 'Roll back to this'],
      ['Gray releases', 'Promote'],
    ]) {
      await follow(page, tab);
      await press(page, button);
      await shows(dialog, 'does not parse');
      await page.keyboard.press('Enter');
      await dialog.waitFor({ state: 'detached' });
    }
    expect(await served(nacos)).toBe('a: 1');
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
    await press(dialog, 'Publish');
    await shows(dialog, 'nothing was written');
    await shows(dialog, 'This replaces a change');
    expect(await served(nacos)).toBe('a: theirs');
    await expectTexts(dialog.locator('.cm-deletedLine'), ['a: theirs']);
    await confirm(page, 'Publish anyway');
    expect(await served(nacos)).toBe('a: mine');
  });

  it('comes back when a merge is undone, or a change that the editor followed', async () => {
    const { nacos, page } = await openDocument('a: 1\nb: 1\nc: 1');
    await replaceText(page, 'a: mine\nb: 1\nc: 1');
    await nacos.publish('app.yaml', 'a: 1\nb: 1\nc: theirs');
    await press(page, 'Merge both edits');
    await expectTexts(page.getByRole('alert'), []);
    await editorOf(page).press('ControlOrMeta+z');
    await expectLines(page, ['a: mine', 'b: 1', 'c: 1']);
    await shows(page, 'Your text is kept');

    await press(page, 'Discard edit');
    await nacos.publish('app.yaml', 'a: later');
    await expectLines(page, ['a: later']);
    await editorOf(page).press('ControlOrMeta+z');
    await press(page, 'Review and publish');
    await shows(page.getByRole('dialog'), 'This replaces a change');
  });

  it('covers the type and the description that another tab changes', async () => {
    const { nacos, page, dialog } = await openDocument('a: 1');
    const other = await openConsole(nacos, documentRoute('app.yaml'));
    const describeAs = async (description: string) => {
      await other.getByLabel('Type').selectOption('text');
      await other.getByLabel('Description').fill(description);
      await press(other, 'Review and publish');
      await confirm(other, 'Publish');
    };
    await replaceText(page, 'a: 2');
    await press(page, 'Review and publish');
    await dialog.waitFor();
    await describeAs('Theirs');
    await press(dialog, 'Publish');
    await shows(dialog, 'nothing was written');
    await confirm(page, 'Publish');
    const stored = await http(nacos, 'GET /v1/cs/configs', { ...DOCUMENT, show: 'all' });
    expect(stored.json()).toMatchObject({ content: 'a: 2', desc: 'Theirs', type: 'text' });

    await page.getByLabel('Description').fill('Mine');
    await expectLines(other, ['a: 2']);
    await describeAs('Theirs again');
    await shows(page, 'Your text is kept');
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

  it('finds a word of the default group only where a document has it, and shows why', async () => {
    const nacos = await startNacos();
    await nacos.publish('a.yaml', 'group: one');
    await nacos.publish('b.yaml', 'a: 1', { group: 'PAYMENTS' });
    await http(nacos, 'POST /v1/cs/configs', { ...DOCUMENT, content: 'a: 1', desc: 'The default limits' });
    const page = await openConsole(nacos);
    for (const [search, ...found] of [
      ['group', 'a.yaml', 'group: one'],
      ['default', 'app.yaml', 'The default limits'],
      ['payments', 'b.yaml'],
    ]) {
      await page.getByRole('searchbox').fill(search);
      await expectTexts(page.locator('.list span[title], .list code'), found);
    }
  });

  it('keeps a namespace in reach that has only a draft', async () => {
    const page = await openConsole(await startNacos(), { ...documentRoute('app.yaml'), namespace: 'dev' });
    await replaceText(page, 'a: 1');
    await page.getByLabel('Namespace').selectOption('public');
    await shows(page, 'has no documents');
    await page.getByLabel('Namespace').selectOption('dev');
    await expectTexts(page.locator('.list .badge'), ['Edited']);
  });

  it('offers the documents that an app asks for in vain', async () => {
    const nacos = await startNacos();
    const { config } = await startApp({ appName: 'app', serverAddr: nacos.serverAddr });
    const page = await openConsole(nacos);
    await follow(page, /app.yaml\s*Not published/);
    await publishText(page, 'limit: 3');
    await eventually(() => expect(config.get('limit')).toBe(3));
  });

  it('creates a document, deletes it, and restores it although its namespace is then empty', async () => {
    const nacos = await startNacos();
    const key = { dataId: 'rates.json', group: 'PAYMENTS', tenant: 'dev' };
    const page = await openConsole(nacos);
    const dialog = page.getByRole('dialog');
    await press(page, 'New document');
    await dialog.getByLabel('Data ID').fill('my rates.json');
    await press(dialog, 'Create');
    await shows(dialog, 'A data ID has up to 256');
    await dialog.getByLabel('Data ID').fill(' rates.json ');
    await dialog.getByLabel('Group').fill('PAYMENTS');
    await dialog.getByLabel('Namespace').fill('dev');
    await confirm(page, 'Create');
    await publishText(page, '{"eur":1}');
    expect(await served(nacos, key)).toBe('{"eur":1}');

    await press(page, 'Delete');
    await confirm(page, 'Delete');
    expect(await served(nacos, key)).toBeUndefined();
    await page.getByLabel('Namespace').selectOption('public');
    await page.getByLabel('Namespace').selectOption('dev');
    await page.getByLabel('Show deleted').check();
    await follow(page, /rates.json\s*Deleted/);
    await press(page, 'Restore');
    await confirm(page, 'Roll back');
    expect(await served(nacos, key)).toBe('{"eur":1}');
  });
});
