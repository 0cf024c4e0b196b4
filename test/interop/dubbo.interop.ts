import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { Get } from '@nestjs/common';
import { NacosHttpService, remote, ServiceClient } from '../../lib/index.js';
import { startApp, startNacos } from '../support/app.js';
import { deferCleanups, setEnv, tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { startDubbo } from './spring.js';
import { importExample } from '../docs/support.js';

const { AccountsClient, AccountsFallback, DubboError } = await importExample('dubbo/src/accounts.client.ts');

const auth = { username: 'nacos', password: 'interop-pw' };
const MAX_LONG = 9223372036854775807n;
const BALANCE = '12345678901234567.89';

@ServiceClient('billing')
class BillingClient {
  @Get('who')
  who(): Promise<object> {
    return remote({ retries: 0 });
  }
}

async function startBilling() {
  setEnv({ JM_SNAPSHOT_PATH: tempDir() });
  const nacos = await startNacos({ auth });
  const connection = { serverAddr: nacos.serverAddr, ...auth };
  const provider = await startDubbo(connection);
  await eventually(() => nacos.instances('billing').length === 2, 60_000);
  const { app } = await startApp(
    { ...connection, naming: { balancing: { strategy: 'round-robin' }, calls: { timeoutMs: 60_000 } } },
    { providers: [AccountsClient, BillingClient] },
  );
  return { app, connection, provider, accounts: app.get(AccountsClient) };
}

let billing: Awaited<ReturnType<typeof startBilling>>;
let stop: () => Promise<void>;
beforeAll(async () => void (billing = await startBilling().finally(() => (stop = deferCleanups()))), 480_000);
afterAll(() => stop());

it('the recipe sends and gets a long, a BigDecimal, text and null', async () => {
  const { accounts } = billing;
  expect(await accounts.find([MAX_LONG])).toEqual({ id: `${MAX_LONG}`, balance: BALANCE });
  expect(await accounts.charge([1n, '12345678901234547.99', '苹果'])).toEqual({ id: 1, balance: 19.9, note: '苹果' });
  expect(await accounts.charge([1n, '0.01', null])).toEqual({ id: 1, balance: '12345678901234567.88' });
  expect(await accounts.findNote([1n])).toBe('1.10');
  expect([await accounts.find([0n]), await accounts.findNote([0n])]).toEqual([null, null]);
});

it("the recipe throws a Java method's exception, also where it has a fallback", async () => {
  const { accounts } = billing;
  await expect(accounts.charge([1n, `9${BALANCE}`, null])).rejects.toStrictEqual(new DubboError('余额不足'));
  await expect(accounts.findNote([-1n])).rejects.toStrictEqual(new DubboError('no such account'));
});

it('calls take Triple where an interface has both protocols, and name the classic one where it has no other', async () => {
  const ping = async (version: string) => {
    const url = `lb://providers:interop.StatusService:${version}:/interop.StatusService/ping`;
    const headers = { 'content-type': 'application/json', 'tri-service-version': version };
    return (await billing.app.get(NacosHttpService).fetch(url, { method: 'POST', headers, body: '[]' })).json();
  };
  for (let count = 0; count < 4; count++) expect(await ping('both')).toBe('pong');
  await expect(ping('classic')).rejects.toThrow(/only Dubbo's classic protocol/);
});

it("calls by the application's name all go to Spring's port", async () => {
  const client = billing.app.get(BillingClient);
  for (let count = 0; count < 100; count++) expect(await client.who()).toEqual({ server: 'spring' });
});

it('the recipe calls through a restart of the provider, with its fallback in between', async () => {
  const { accounts, connection, provider } = billing;
  const answers = [await accounts.findNote([1n])];
  let isRestarted = false;
  const restart = provider.stop('SIGTERM').then(() => startDubbo(connection));
  void restart.finally(() => (isRestarted = true));
  await eventually(async () => {
    const answer = await accounts.findNote([1n]).catch(String);
    if (answer !== answers.at(-1)) answers.push(answer);
    return isRestarted && answer === '1.10';
  }, 120_000);
  expect(answers).toEqual(['1.10', new AccountsFallback().findNote(), '1.10']);
  expect(await accounts.find([MAX_LONG])).toEqual({ id: `${MAX_LONG}`, balance: BALANCE });
}, 480_000);
