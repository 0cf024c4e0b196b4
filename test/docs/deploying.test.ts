import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { Controller, Get } from '@nestjs/common';
import yaml from 'js-yaml';
import { firstValueFrom } from 'rxjs';
import { ConfigManager, NacosHttpService } from '../../lib/index.js';
import { startBackend } from '../calls/helpers.js';
import { nacosWith } from '../config/support.js';
import { partsOf } from '../support/app.js';
import { setEnv, tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { enterTempDir, importExample, listen, locateExample } from './support.js';

describe('on your own machine', () => {
  const [withNoNacos, withSharedNacos] = Array.from(
    readFileSync('docs/testing.md', 'utf8').matchAll(/^((?:\w+=\S+ )*)npm run start:dev$/gm),
    ([, variables]) => Object.fromEntries(new URLSearchParams(variables.trim().replaceAll(' ', '&'))),
  );

  async function startWith(variables: Record<string, string>) {
    enterTempDir();
    writeFileSync('local.yaml', 'limit: 1');
    setEnv(variables);
    return listen(await importExample('testing/src/nacos.options.ts'));
  }

  it('runs with no Nacos', async () => {
    const stock = await startBackend((_, response) => response.end('local stock'));
    const { app, config } = await startWith({ ...withNoNacos, STOCK_ADDR: `127.0.0.1:${stock.port}` });
    expect((await firstValueFrom(app.get(NacosHttpService).get('http://stock/'))).data).toBe('local stock');
    expect(config.get('limit')).toBe(1);
    writeFileSync('local.yaml', 'limit: 2');
    await eventually(() => config.get('limit') === 2);
  });

  it.each([
    ["a team's Nacos, and does not register", withSharedNacos, 'off'],
    ['its own Nacos, and registers', {}, 'confirmed'],
  ])('runs with %s', async (_, variables, outcome) => {
    const nacos = await nacosWith({ 'orders.yaml': 'limit: 5\nregion: east' });
    const { config, registration } = await startWith({ ...variables, NACOS_SERVER_ADDR: nacos.serverAddr });
    expect(config.get('')).toEqual({ limit: 1, region: 'east' });
    expect(await registration.register()).toBe(outcome);
  });
});

it('sends requests with the header to the canary, which alone has the new config', async () => {
  @Controller()
  class VersionController {
    constructor(
      private readonly config: ConfigManager,
      private readonly http: NacosHttpService,
    ) {}

    @Get()
    version() {
      return this.config.get('version');
    }

    @Get('next-hop')
    async nextHop() {
      return (await firstValueFrom(this.http.get('http://stock/'))).data;
    }
  }
  const nacos = await nacosWith({ 'stock.yaml': 'version: old' });
  setEnv({ NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_DRAIN_MS: '0' });
  const stable = await listen({
    ...(await importExample('calls/src/nacos.options.ts')),
    controllers: [VersionController],
  });
  setEnv({ LANE: 'canary' });
  const canary = await listen({
    ...(await importExample('calls/src/nacos.options.ts')),
    controllers: [VersionController],
  });
  await stable.config.publishConfig('stock.yaml', 'version: new', { tag: 'canary' });
  await eventually(() => canary.config.get('version') === 'new' && nacos.instances('stock').length === 2);

  const answers = (headers: Record<string, string>) =>
    Promise.all([1, 2, 3, 4].map(async () => (await fetch(`${stable.url}/next-hop`, { headers })).text()));
  await eventually(async () => expect(await answers({ 'x-lane': 'canary' })).toEqual(Array(4).fill('new')));
  expect(await answers({})).toEqual(Array(4).fill('old'));
});

it('registers, saves its config and answers its probe under the Kubernetes manifest', async () => {
  const pod = (yaml.load(readFileSync(locateExample('deploys/deployment.yaml'), 'utf8')) as any).spec.template.spec;
  const [{ env, readinessProbe, volumeMounts }] = pod.containers;
  const nacos = await nacosWith({ 'stock.yaml': 'limit: 5' });
  const volume = tempDir();
  const { HealthController } = await importExample('deploys/src/health.controller.ts');
  // What the cluster would put behind the manifest's names.
  const inCluster = {
    'nacos:8848': nacos.serverAddr,
    'status.podIP': '127.0.0.2',
    [volumeMounts[0].mountPath]: volume,
  };
  for (const { name, valueFrom, value = valueFrom.fieldRef.fieldPath } of env) {
    setEnv({ [name]: inCluster[value] ?? value });
  }
  const { app, url, registration } = await listen({
    nacosOptions: { appName: 'stock' },
    controllers: [HealthController],
  });
  const probe = () => fetch(url + readinessProbe.httpGet.path);

  await eventually(() => expect(nacos.instances('stock')).toMatchObject([{ ip: '127.0.0.2' }]));
  await eventually(() => readdirSync(volume, { recursive: true }).some((file) => file.includes('stock_yaml')));
  expect(partsOf(app).settings.registration.drainTimeoutMs + 5000).toBe(pod.terminationGracePeriodSeconds * 1000);
  expect(await (await probe()).json()).toEqual({ state: 'up' });

  await nacos.close();
  await eventually(async () => expect(await (await probe()).json()).toEqual({ state: 'degraded' }));
  // A call, so that the drain goes on serving.
  await fetch(`${url}/items`);
  void registration.drain();
  await eventually(async () => (await probe()).status === 503);
});
