import { expect, jest, test } from '@jest/globals';
import { Logger } from '@nestjs/common';
import { Reports } from '../../sample/recipes/cron.js';
import { Features } from '../../sample/recipes/feature-flags.js';
import { AppLogger } from '../../sample/recipes/log-level.js';
import { boot } from '../config/support.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';

test('the log level changes live, for a logger that is already in use', async () => {
  const { app, edit } = await boot(
    { 'orders.yaml': 'logging.level: {root: WARN, com.shop: debug}' },
    {},
    { providers: [AppLogger] },
  );
  app.useLogger(app.get(AppLogger));
  const [stdout] = [process.stdout, process.stderr].map((stream) => jest.spyOn(stream, 'write').mockReturnValue(true));
  cleanup(() => jest.restoreAllMocks());
  const logger = new Logger('Orders');
  const shownLevels = () =>
    (['debug', 'log', 'warn'] as const).filter((level) => {
      stdout!.mockClear();
      logger[level]('line');
      return stdout!.mock.calls.length > 0;
    });

  expect(shownLevels()).toEqual(['warn']);
  await edit('logging.level.root: debug');
  await edit('logging.level.root: loud');
  expect(shownLevels()).toEqual(['debug', 'log', 'warn']);
  await edit('logging.level.root: OFF');
  expect(shownLevels()).toEqual([]);
  await edit('other: 1');
  expect(shownLevels()).toEqual(['log', 'warn']);
});

test('a cron expression changes live, and a wrong one is rejected', async () => {
  const { edit, log } = await boot({ 'orders.yaml': 'reports.cron: 0 0 29 2 *' }, {}, { providers: [Reports] });
  await edit('reports.cron: often');
  expect(log.lines('error')).toEqual([expect.stringContaining('"reports.cron"')]);
  expect(log.text).not.toContain('Sending the report');

  await edit('reports.cron: "* * * * * *"');
  await eventually(() => log.text.includes('Sending the report'));
});

test('a feature reaches named users and a growing share of the others', async () => {
  const content = (percent: number) => `features.new-checkout: {percent: ${percent}, users: [007]}`;
  const { app, edit } = await boot({ 'orders.yaml': content(0) }, {}, { providers: [Features] });
  const users = ['007', ...Array.from({ length: 999 }, (_, index) => `user-${index}`)];
  const usersWith = (name: 'newCheckout' | 'darkMode') => users.filter((user) => app.get(Features).isOn(name, user));
  expect([usersWith('newCheckout'), usersWith('darkMode')]).toEqual([['007'], []]);

  await edit(content(10));
  const first = usersWith('newCheckout');
  await edit(content(50));
  expect([first.length, usersWith('newCheckout').length].map((count) => Math.round(count / 100))).toEqual([1, 5]);
  expect(usersWith('newCheckout')).toEqual(expect.arrayContaining(first));
});
