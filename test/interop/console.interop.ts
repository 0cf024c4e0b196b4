import { expect, it } from '@jest/globals';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { eventually } from '../support/wait.js';
import {
  confirm,
  expectTexts,
  follow,
  openDocument,
  press,
  publishText,
  replaceText,
  shows,
} from '../tools/console/browser.js';
import { JAVA_CLIENTS, startDriver } from './drivers.js';

it.each(JAVA_CLIENTS.slice(0, 2))(
  'the console shows the official $name as a listener, and reaches it',
  async (client) => {
    const { nacos, page, dialog } = await openDocument('a: 1');
    const java = await startDriver(client, { serverAddr: nacos.serverAddr });
    await java.run('listen', 'app.yaml');
    await shows(page, /Clients\s*1$/);

    await publishText(page, 'a: 早安');
    await eventually(() => expect(java.heard.content.at(-1)).toBe('a: 早安'));
    await expectTexts(page.locator('.outcome .badge'), ['Received 1']);
    await follow(page, 'Clients');
    await expectTexts(page.locator('tbody code'), [md5Of('a: 早安').slice(0, 8)]);

    // The address that the page shows is the one that a beta matches.
    const address = (await page.locator('tbody td').nth(1).textContent())!.replace(/:\d+$/, '');
    await follow(page, 'Content');
    await replaceText(page, 'a: beta');
    await press(page, 'Review and publish');
    await dialog.getByRole('combobox').selectOption('betaIps');
    await dialog.getByRole('textbox', { name: 'Addresses' }).fill(address);
    await shows(dialog, 'Clients that get it: 1 / 1');
    await confirm(page, 'Publish');
    await eventually(() => expect(java.heard.content.at(-1)).toBe('a: beta'));
    await expectTexts(page.locator('.outcome .badge'), ['Received 1']);
  },
);
