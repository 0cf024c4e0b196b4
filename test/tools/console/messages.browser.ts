import { expect, it } from '@jest/globals';
import { connect, register } from '../embedded/helpers.js';
import { startNacos } from '../../support/app.js';
import {
  confirm,
  editorOf,
  expectTexts,
  follow,
  openConsole,
  openDocument,
  press,
  replaceText,
  served,
  serviceRoute,
  shows,
} from './browser.js';

it('takes back the news of an outage when the server answers again', async () => {
  const { nacos, page, dialog } = await openDocument('a: 1');
  await replaceText(page, 'a: 2');
  await press(page, 'Review and publish');
  await dialog.waitFor();
  await nacos.close();
  await press(dialog, 'Publish');
  await shows(dialog, 'may or may not have been done');
  await (await startNacos({ port: nacos.port })).publish('app.yaml', 'a: 1');
  await expectTexts(page.getByRole('alert'), []);
  await confirm(page, 'Publish');
});

it.each([1, 2])('tells the truth of a write whose reply is lost %d times, and makes it once', async (times) => {
  const { nacos, page, dialog } = await openDocument('a: 1');
  await page.route('**/api/publish', (route) => route.fetch().then(() => route.abort()), { times });
  await replaceText(page, 'a: 2');
  await press(page, 'Review and publish');
  if (times > 1) {
    await press(dialog, 'Publish');
    await shows(dialog, 'may or may not have been done');
  }
  await confirm(page, 'Publish');
  await shows(page.getByRole('status'), 'Published');
  await shows(page, /History\s*2/);
  expect(await served(nacos)).toBe('a: 2');
});

it('words what the server refuses in Chinese', async () => {
  const nacos = await startNacos();
  await register(await connect(nacos), 7001);
  const page = await openConsole(nacos, serviceRoute('stock'), { locale: 'zh-CN' });
  const dialog = page.getByRole('dialog');
  const expectRefusal = async (button: string, text: string) => {
    await press(dialog, button);
    await shows(dialog.getByRole('alert'), text);
  };
  await press(page, '编辑');
  await dialog.getByLabel('新的键').fill('k'.repeat(1025));
  await expectRefusal('保存', '不能超过 1024 个字符');
  await confirm(page, '取消');

  await follow(page, '配置');
  await press(page, '新建配置');
  for (const [field, bad, good] of [
    ['Data ID', '订单.yaml', 'app.yaml'],
    ['分组', 'a b', 'A'],
    ['命名空间', 'a.b', 'dev'],
  ]) {
    await dialog.getByLabel(field).fill(bad);
    await expectRefusal('创建', `${field}${field === 'Data ID' ? ' ' : ''}最多`);
    await dialog.getByLabel(field).fill(good);
  }
  await confirm(page, '创建');
  await editorOf(page).fill('a: [');
  await shows(page.getByRole('alert'), '行：应用无法按 yaml 格式解析');
  await press(page, '对比并发布');
  await dialog.getByRole('combobox').selectOption('betaIps');
  await dialog.getByRole('textbox', { name: '地址列表' }).fill('127.0.0.0/8');
  await expectRefusal('仍然发布', '不支持网段');
});
