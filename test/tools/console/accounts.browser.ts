import { expect, it } from '@jest/globals';
import { ADMIN } from '../embedded/helpers.js';
import { startNacos } from '../../support/app.js';
import {
  checkScreen,
  confirm,
  documentRoute,
  expectLines,
  expectTexts,
  follow,
  logIn,
  openConsole,
  press,
  replaceText,
  shows,
} from './browser.js';

const READER = { username: 'reader', password: 'pw', permissions: [{ namespace: 'dev', access: 'r' as const }] };

async function openWithAccounts(route: object) {
  const nacos = await startNacos({ auth: { ...ADMIN, users: [READER] }, contextPath: '/registry/v2' });
  await nacos.publish('app.yaml', 'in: public');
  await nacos.publish('app.yaml', 'in: dev', { namespace: 'dev' });
  return { nacos, page: await openConsole(nacos, route) };
}

it('asks for a login, obeys permissions, and keeps an edit when the token ends', async () => {
  const { nacos, page } = await openWithAccounts(documentRoute('app.yaml'));
  await logIn(page, { ...READER, password: 'wrong' });
  await expectTexts(page.getByRole('alert'), ['The user name or the password is wrong.']);
  await checkScreen(page, 'login');
  await logIn(page, READER);
  await expectLines(page, ['in: dev']);
  await expectTexts(page.getByLabel('Namespace').locator('option'), ['dev']);
  await shows(page, 'Read only');
  await press(page, 'Log out reader');

  await logIn(page, ADMIN);
  await follow(page, 'app.yaml');
  await expectLines(page, ['in: public']);
  await replaceText(page, 'in: edit');
  nacos.revokeTokens();
  await shows(page, 'Your login has expired');
  await logIn(page, ADMIN);
  await expectLines(page, ['in: edit']);
  await press(page, 'Review and publish');
  await confirm(page, 'Publish');
  await follow(page, 'History');
  await expectTexts(page.locator('tbody td:nth-child(3)'), ['nacos', '–']);
});

it('shows a second account on one tab nothing of the first, whose drafts come back with it', async () => {
  const { nacos, page } = await openWithAccounts({ ...documentRoute('app.yaml'), namespace: 'dev' });
  await logIn(page, ADMIN);
  await expectLines(page, ['in: dev']);
  await replaceText(page, 'in: secret draft');
  await page.goto(
    `${nacos.consoleUrl}#${new URLSearchParams({ ...documentRoute('secret.yaml'), namespace: 'secret' })}`,
  );
  await shows(page, 'secret.yaml');
  await replaceText(page, 'a: secret');
  nacos.revokeTokens();

  const expectNoSecret = async () => {
    const stored = await page.evaluate(() => JSON.stringify(sessionStorage));
    expect([page.url(), stored, await page.content()].join()).not.toContain('secret');
  };
  await logIn(page, READER);
  await shows(page, 'Log out reader');
  await expectNoSecret();
  await follow(page, 'app.yaml');
  await expectLines(page, ['in: dev']);
  await press(page, 'Log out reader');

  await logIn(page, ADMIN);
  await page.getByLabel('Namespace').selectOption('secret');
  await follow(page, /secret.yaml\s*Edited/);
  await expectLines(page, ['a: secret']);
});

it.each(['documents', 'services', 'subscriptions', 'mcp'])(
  'says in %s that a namespace is forbidden, and leads to another',
  async (view) => {
    const { page } = await openWithAccounts({ view, namespace: 'public' });
    await logIn(page, READER);
    await shows(page.getByRole('alert'), 'No permission');
    await follow(page, 'Open the namespace dev');
    await expectTexts(page.getByRole('alert'), []);
  },
);
