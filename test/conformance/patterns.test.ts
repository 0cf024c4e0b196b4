import { describe, expect, it, jest } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { collect, eventually } from '../support/wait.js';
import { connect, differs, transportsAndDouble, unique } from './target.js';

const at = { ip: '127.0.0.1', port: 7001 };

describe.each(transportsAndDouble)('watches by pattern over %s', (transport) => {
  if (differs('no watches by pattern', transport)) {
    it('fail with the version that has them', async () => {
      const { config, naming } = await connect(transport);
      for (const names$ of [config.watchDataIds('a*'), naming.watchServices('a*')]) {
        await expect(firstValueFrom(names$)).rejects.toMatchObject({
          code: 'NOT_SUPPORTED',
          message: expect.stringContaining('Nacos 3.0 or later'),
        });
      }
    });
    return;
  }

  it('follow the dataIds of one group, with a star in any place', async () => {
    const [group, other] = [unique('G'), unique('G')];
    const { config } = await connect(transport);
    const { config: writer } = await connect(transport);
    const numbered = Array.from({ length: 25 }, (_, index) => `tenant-${index + 10}.yaml`);
    for (const dataId of [...numbered, 'tenant-a.json', 'other.yaml'])
      await writer.publishConfig(dataId, 'a', { group });
    await writer.publishConfig('tenant-elsewhere.yaml', 'a', { group: other });

    const all = collect(config.watchDataIds('tenant-*', { group }));
    const yaml = collect(config.watchDataIds('tenant-*.yaml', { group }));
    await eventually(() => expect(all.values.at(-1)).toEqual([...numbered, 'tenant-a.json']));
    await eventually(() => expect(yaml.values.at(-1)).toEqual(numbered));

    const before = yaml.values.length;
    await writer.publishConfig(numbered[0], 'edited', { group });
    await writer.removeConfig('tenant-a.json', { group });
    await eventually(() => expect(all.values.at(-1)).toEqual(numbered));
    await writer.publishConfig('tenant-0.yaml', 'a', { group });
    await eventually(() => expect(yaml.values.slice(before)).toEqual([['tenant-0.yaml', ...numbered]]));
    for (const dataId of [...numbered, 'tenant-0.yaml', 'other.yaml']) await writer.removeConfig(dataId, { group });
    await writer.removeConfig('tenant-elsewhere.yaml', { group: other });
    await eventually(() => expect(yaml.values.at(-1)).toEqual([]));
  });

  it('follow services as they get their first instance and lose their last', async () => {
    const prefix = unique('shop');
    const { naming } = await connect(transport);
    const provider = await connect(transport);
    await provider.naming.registerInstance(`${prefix}-b`, at);
    // Nacos keeps an empty service for a while, and has it in the first list.
    await provider.naming.registerInstance(`${prefix}-a`, at);
    await provider.naming.deregisterInstance(`${prefix}-a`, at);
    const names = collect(naming.watchServices(`${prefix}-*`));
    await eventually(() => expect(names.values).toEqual([[`${prefix}-b`]]));
    await provider.naming.registerInstance(`${prefix}-a`, at);
    await eventually(() => expect(names.values.at(-1)).toEqual([`${prefix}-a`, `${prefix}-b`]));
    await provider.app.close();
    await eventually(() => expect(names.values.at(-1)).toEqual([]));
  });

  it('give a service whose instances are all offline, from the start or after it was empty', async () => {
    const prefix = unique('shop');
    const [a, b] = [`${prefix}-a`, `${prefix}-b`];
    const { naming } = await connect(transport);
    const { naming: provider } = await connect(transport);
    await provider.registerInstance(a, { ...at, enabled: false });
    await provider.registerInstance(b, at);
    await provider.deregisterInstance(b, at);
    const names = collect(naming.watchServices(`${prefix}-*`));
    await eventually(() => expect(names.values).toEqual([[a]]));
    await provider.registerInstance(b, { ...at, enabled: false });
    await eventually(() => expect(names.values.at(-1)).toEqual([a, b]));
    await provider.deregisterInstance(a, at);
    await eventually(() => expect(names.values.at(-1)).toEqual([b]));
  });

  it('fail, and name the limit, when a pattern grows to it or starts at it', async () => {
    const prefix = unique('many');
    const { naming, transport: wire } = await connect(transport);
    const sync = jest.spyOn(wire.patterns!.naming, 'sync');
    const register = (index: number) => naming.registerInstance(`${prefix}-${index}`, at);
    await Promise.all(Array.from({ length: 499 }, (_, index) => register(index)));
    const growing = collect(naming.watchServices(`${prefix}-*`));
    await eventually(() => expect(growing.values.at(-1)).toHaveLength(499));
    // A check follows the first list. If the next name were pushed before its reply, it would rightly give 500 names.
    await Promise.all(sync.mock.results.map(({ value }) => value));
    await Promise.all([499, 500].map(register));
    const limit = {
      code: 'LIMIT_EXCEEDED',
      message: expect.stringContaining('nacos.naming.fuzzy.watch.max.pattern.match.service.count'),
    };
    await eventually(() => expect(growing.error).toMatchObject(limit));
    expect(growing.values.at(-1)).toHaveLength(499);
    await expect(firstValueFrom(naming.watchServices(`${prefix}-*`))).rejects.toMatchObject(limit);
  });
});
