import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { firstValueFrom } from 'rxjs';
import { ConfigManager, NacosStatus, NamingService } from '../../lib/index.js';
import { widenPattern } from '../../lib/transport/pattern-watcher.js';
import { matchesPattern } from '../../lib/transport/protocol/names.js';
import { NacosTestingModule } from '../../tools/testing/index.js';
import { RESTRICTED, setAccess, startRestricted } from '../support/access.js';
import { startApp, startContext, startNacos } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { collect, eventually } from '../support/wait.js';

const at = { ip: '127.0.0.1', port: 7001 };

it('asks Nacos for a pattern that it knows, and that leaves out no match', () => {
  const textOf = (...letters: string[]) => fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 6 });
  const property = fc.property(textOf('a', 'b', '*'), textOf('a', 'b'), (pattern, name) => {
    expect(widenPattern(pattern)).toMatch(/^\*?[ab]*\*?$/);
    return !matchesPattern(name, pattern) || matchesPattern(name, widenPattern(pattern));
  });
  fc.assert(property, { seed: 14, numRuns: 500 });
});

describe('a watch by pattern', () => {
  it('keeps its names in an outage, and then gives what changed meanwhile in one step', async () => {
    const nacos = await startNacos();
    const proxy = await FaultProxy.start(nacos);
    const { naming: provider } = await startApp({ serverAddr: nacos.serverAddr });
    await Promise.all([nacos.publish('a-1', 'x'), nacos.publish('a-2', 'x'), provider.registerInstance('a-1', at)]);
    const { app, config, naming } = await startApp({ serverAddr: proxy.serverAddr });
    const [documents, services] = [collect(config.watchDataIds('a-*')), collect(naming.watchServices('a-*'))];
    await eventually(() => expect([documents.values, services.values]).toEqual([[['a-1', 'a-2']], [['a-1']]]));

    await proxy.refuse();
    await Promise.all([nacos.remove('a-1'), nacos.publish('a-3', 'x'), provider.registerInstance('a-2', at)]);
    await proxy.restore();
    await eventually(() => expect(documents.values.slice(1)).toEqual([['a-2', 'a-3']]));
    await eventually(() => expect(services.values.slice(1)).toEqual([['a-1', 'a-2']]));
    await nacos.publish('a-4', 'x');
    await eventually(() => expect(documents.values.at(-1)).toEqual(['a-2', 'a-3', 'a-4']));
    await app.close();
    expect([documents.completed, services.completed]).toEqual([true, true]);
  });

  it('names the limit of patterns, and frees its place when it ends', async () => {
    const nacos = await startNacos({ timings: { retentionMs: 0 } });
    const { config } = await startApp({ serverAddr: nacos.serverAddr });
    const watches = Array.from({ length: 20 }, (_, index) => collect(config.watchDataIds(`p${index}-*`)));
    await eventually(() => watches.every(({ values }) => values.length === 1));
    await expect(firstValueFrom(config.watchDataIds('more-*'))).rejects.toMatchObject({
      code: 'LIMIT_EXCEEDED',
      message: expect.stringContaining('nacos.config.fuzzy.watch.max.pattern.count'),
    });
    watches[0].stop();
    await eventually(async () => expect(await firstValueFrom(config.watchDataIds('more-*'))).toEqual([]));
  });

  it('gives no part of a list of documents that has grown past the limit', async () => {
    const nacos = await startNacos();
    const { config } = await startApp({ serverAddr: nacos.serverAddr });
    const names = collect(config.watchDataIds('*'));
    await eventually(() => names.values.length === 1);
    await Promise.all(Array.from({ length: 600 }, (_, index) => nacos.publish(`d${index}`, 'x')));
    await eventually(() => expect(String(names.error)).toContain('max.pattern.match.config.count'));
    expect(names.values).toEqual([[]]);
  });

  it('fails if it is rejected at the start, and is a problem if it is rejected later', async () => {
    const nacos = await startRestricted('');
    const { app, config, naming } = await startApp({ serverAddr: nacos.serverAddr, ...RESTRICTED });
    await expect(firstValueFrom(config.watchDataIds('*'))).rejects.toThrow('rights to the namespace public');

    setAccess(nacos, 'r');
    const names = collect(naming.watchServices('a*'));
    await eventually(() => names.values.length === 1);
    const problems = () => JSON.stringify(app.get(NacosStatus).report().problems);
    setAccess(nacos, '');
    nacos.resetConnections();
    await eventually(() => expect(problems()).toContain('The names that match'));
    setAccess(nacos, 'rw');
    await naming.registerInstance('a1', at);
    await eventually(() => expect(names).toMatchObject({ values: [[], ['a1']], error: undefined }));
    await eventually(() => expect(problems()).not.toContain('The names that match'));
  });

  it('warns if it cannot tell a service with only offline instances from an empty one', async () => {
    const nacos = await startNacos();
    const proxy = await FaultProxy.start(nacos);
    const { naming: provider } = await startApp({ serverAddr: nacos.serverAddr });
    await provider.registerInstance('a-offline', { ...at, enabled: false });
    await provider.registerInstance('a-online', at);
    await proxy.refuse('http');
    const { naming, log } = await startApp({ serverAddr: proxy.serverAddr });
    expect(await firstValueFrom(naming.watchServices('a-*'))).toEqual(['a-online']);
    expect(log.text).toMatch(/may leave out services whose instances are all offline\. Cannot reach/);
  });

  it('gives the fixed services with Nacos switched off, and refuses what cannot be sent', async () => {
    const services = { stock: ['127.0.0.1:7001'], orders: ['127.0.0.1:7002'] };
    const { config, naming } = await startApp({ enabled: false, naming: { services } });
    expect(await firstValueFrom(naming.watchServices('s*'))).toEqual(['stock']);
    expect(await firstValueFrom(config.watchDataIds('*'))).toEqual([]);
    expect(() => config.watchDataIds('*', { group: 'G*' })).toThrow('must not hold *');
    expect(() => naming.watchServices('a>>b')).toThrow('must not hold >');
    expect(() => config.watchDataIds('')).toThrow('not empty');
  });

  it('follows the test double', async () => {
    const state = { documents: { 'rule-a': 'x' }, services: { 'shop-a': ['127.0.0.1:7001'] } };
    const app = await startContext({ imports: [NacosTestingModule.forRoot(state)] });
    const fake = NacosTestingModule.fakeOf(app);
    const documents = collect(app.get(ConfigManager).watchDataIds('rule-*'));
    const services = collect(app.get(NamingService).watchServices('shop-*'));
    await eventually(() => documents.values.length + services.values.length === 2);
    await fake.setDocument('rule-b', 'x');
    expect(documents.values).toEqual([['rule-a'], ['rule-a', 'rule-b']]);
    await fake.setInstances('shop-a', []);
    expect(services.values).toEqual([['shop-a'], []]);
  });
});
