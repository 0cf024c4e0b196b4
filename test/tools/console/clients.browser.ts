import { expect, it } from '@jest/globals';
import { z } from 'zod';
import { ConfigManager } from '../../../lib/index.js';
import { startApp, TRANSPORTS } from '../../support/app.js';
import { checkScreen, expectTexts, follow, openDocument, publishText, shows } from './browser.js';

it.each(TRANSPORTS)(
  'tells the publisher, and shows in Clients, what each app did with an edit over %s',
  async (transport) => {
    const { nacos, page } = await openDocument('limit: 1', 'shared.yaml');
    const start = (appName: string, config = {}, providers: any[] = []) =>
      startApp(
        {
          appName,
          serverAddr: nacos.serverAddr,
          transport,
          clientIp: '127.0.0.1',
          config: { imports: ['shared.yaml'], acknowledge: true, ...config },
        },
        { providers },
      );
    const schema = z.looseObject({ limit: z.number().max(10) });
    await start('easy');
    await start('plain', { acknowledge: false });
    await start('pool', {}, [
      { provide: 'POOL', inject: [ConfigManager], useFactory: (config: ConfigManager) => config.get('limit') },
    ]);
    const strict = [await start('strict', { schema }), await start('strict', { schema })];
    const outcome = page.getByRole('region', { name: 'What the clients did' });

    await publishText(page, 'limit: 77777');
    await expectTexts(outcome.locator('.badge'), ['Rejected 2', 'Needs a restart 1', 'Received 1', 'Applied 1']);
    await expectTexts(outcome.locator('.muted'), [
      expect.stringMatching(/^strict: .*limit/),
      expect.stringMatching(/^pool: .*limit/),
    ]);
    expect(await outcome.textContent()).not.toContain('77777');

    await strict[0].app.close();
    await follow(page, 'Clients');
    await expectTexts(page.locator('tbody td:is(:nth-child(1), :nth-child(4))'), [
      'strict',
      'Rejected',
      'pool',
      'Needs a restart',
      'plain',
      'Received',
      'easy',
      'Applied',
    ]);
    await shows(page.getByRole('row', { name: 'strict' }), 'limit');
    await checkScreen(page, 'clients');

    await nacos.publish('shared.yaml', 'limit: 1');
    await expectTexts(page.locator('tbody .badge'), ['Received', 'Applied', 'Applied', 'Applied']);
    await expectTexts(outcome, []);

    await nacos.publish('record', 'a', { group: 'nacos-nest-records' });
    await nacos.publish('last.yaml', 'a: 1');
    await shows(page, 'last.yaml');
    await expectTexts(page.locator('.list h2 span'), ['DEFAULT_GROUP']);
    await follow(page, 'Services');
    await shows(page, 'No service is registered');
  },
);
