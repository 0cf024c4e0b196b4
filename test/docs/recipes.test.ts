import { expect, jest, test } from '@jest/globals';
import { Logger } from '@nestjs/common';
import { JwtService } from '@nestjs/jwt';
import { boot } from '../config/support.js';
import { moduleOf } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { importExample, listen, startNacosFor } from './support.js';

const { AppLogger } = await importExample('recipes/src/app.logger.ts');
const { AuthModule } = await importExample('recipes/src/auth.module.ts');
const { Features } = await importExample('recipes/src/features.ts');
const { Reports } = await importExample('recipes/src/reports.ts');
const { importIfSet } = await importExample('recipes/src/import-if-set.ts');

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

const SECRET = '01234567890123456789012345678901';

test.each([
  ['expires-in: 2h', 7200],
  ['expiresIn: PT1M30S', 90],
  ['other: 1', 900],
])('with %s, a token lasts %i seconds', async (setting, seconds) => {
  const { app } = await boot({ 'orders.yaml': `jwt: {secret: ${SECRET}, ${setting}}` }, {}, { imports: [AuthModule] });
  const { exp, iat } = new JwtService().verify(app.get(JwtService).sign({}), { secret: SECRET });

  expect(exp - iat).toBe(seconds);
});

test.each([
  ['search.url: http://search.example.test', ['search']],
  ['search.url:', []],
  ['other: 1', []],
])('with %j, the optional module builds %j', async (content, expected) => {
  await (await startNacosFor('recipes')).publish('orders.yaml', content);
  const built: string[] = [];
  const SearchModule = moduleOf({ providers: [{ provide: 'search', useFactory: () => built.push('search') }] });
  await listen({ imports: [importIfSet('search.url', SearchModule)] });
  expect(built).toEqual(expected);
});
