import { chmodSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { startNacos } from '../../support/app.js';
import { tempDir } from '../../support/cleanup.js';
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
  served,
  shows,
} from './browser.js';

const GBK = Buffer.from([0x61, 0x3a, 0x20, 0xd6, 0xd0, 0xce, 0xc4]);

async function openFile(content: string, timings = {}) {
  const dir = tempDir();
  const file = join(dir, 'app.yaml');
  writeFileSync(file, content);
  chmodSync(file, 0o664);
  const nacos = await startNacos({ dir, timings, onWarning: () => {} });
  const page = await openConsole(nacos, documentRoute('app.yaml'));
  await editorOf(page).waitFor();
  return { nacos, dir, file, page, dialog: page.getByRole('dialog') };
}

it('writes the file of a folder, and shows a file that is saved', async () => {
  const { file, page } = await openFile('a: 1');
  await publishText(page, 'a: 2');
  expect(readFileSync(file, 'utf8')).toBe('a: 2');
  writeFileSync(file, 'a: 3');
  await expectLines(page, ['a: 3']);
});

it.each([
  ['Windows line ends', 'a: 1\r\nb: 1\r\n'],
  ['a BOM and mixed line ends', '\uFEFFa: 1\r\nc: 1\nb: 1\r\n'],
])('keeps %s and the mode in an edit and in a restore', async (_, text) => {
  const { nacos, file, page } = await openFile(text);
  const edited = text.replace('b: 1', 'b: 2');
  const expectFile = () => expect([readFileSync(file, 'utf8'), statSync(file).mode & 0o777]).toEqual([edited, 0o664]);
  const plain = edited.replace(/[\uFEFF\r]/g, '');
  await publishText(page, plain);
  expectFile();
  expect(await served(nacos)).toBe(plain);

  rmSync(file);
  await follow(page, 'History');
  await press(page, 'Restore');
  await confirm(page, 'Roll back');
  expectFile();
});

it('deletes no text that was saved while the dialog was open', async () => {
  const { file, page, dialog } = await openFile('a: 1', { fileSettleMs: 600_000 });
  await press(page, 'Delete');
  await dialog.waitFor();
  writeFileSync(file, 'a: saved');
  await press(dialog, 'Delete');
  await shows(dialog, 'nothing was written');
  expect(readFileSync(file, 'utf8')).toBe('a: saved');
});

it('tells of the files that it cannot serve, and neither deletes nor replaces one', async () => {
  const { dir, file, page, dialog } = await openFile('a: 1');
  writeFileSync(file, GBK);
  writeFileSync(join(dir, 'new.yaml'), GBK);
  writeFileSync(join(dir, 'app copy.yaml'), 'a: 1');
  await shows(page, 'The file app.yaml is not served');
  await expectTexts(page.locator('.list .badge'), ['Bad file', 'Bad file']);
  await replaceText(page, 'a: 2');
  for (const [opener, button] of [
    ['Delete', 'Delete'],
    ['Review and publish', 'Publish'],
  ]) {
    await press(page, opener);
    await press(dialog, button);
    await shows(dialog, 'it would destroy what app.yaml holds');
    await confirm(page, 'Cancel');
  }
  expect(readFileSync(file)).toEqual(GBK);

  writeFileSync(file, 'a: 1');
  await expectTexts(page.getByRole('alert'), []);
  await follow(page, 'Documents');
  await shows(page.getByRole('alert'), 'app copy.yaml');
});
