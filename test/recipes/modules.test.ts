import { expect, test } from '@jest/globals';
import { JwtService } from '@nestjs/jwt';
import { AuthModule } from '../../sample/recipes/jwt.js';
import { boot, nacosWith } from '../config/support.js';
import { startChild } from '../support/child.js';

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
  ['search.url: http://search.example.test', 'imported'],
  ['search.url:', 'skipped'],
  ['other: 1', 'skipped'],
])('with %j, the optional module is %s', async (content, outcome) => {
  const nacos = await nacosWith({ 'orders.yaml': content });
  const child = startChild('test/apps/optional-module.ts', { env: { NACOS_SERVER_ADDR: nacos.serverAddr } });

  expect(await child.exited).toEqual({ code: 0, signal: null });
  expect(child.stdout.trim().split('\n').at(-1)).toBe(outcome);
});
